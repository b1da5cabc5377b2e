"""Batch 1 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

CITIES = "Lisbon, Madrid, Paris, Rome, Vienna"
COLOURS = "black, white, red, blue, grey"
TABLES = {
    "flight": {
        "origin": define_category(CITIES),
        "destination": define_category(CITIES, unlike="origin"),
        "date": define_date("2027-06-01", 14),
        "departure": define_time(360, 1320, 15),
        "duration": define_number(60, 300, 5, "{:g} min"),
        "fare": define_number(35, 320, 1, "€{:g}"),
        "airline": define_category("Aerolux, Bluejet, Condair"),
        "direct": define_boolean(),
    },
    "apartment": {
        "district": define_category("Old Town, Riverside, Harbour, University, Westend"),
        "bedrooms": define_number(1, 5),
        "bathrooms": define_number(1, 3),
        "rent": define_number(600, 3200, 25, "${:,g}"),
        "size_sqm": define_number(28, 160),
        "furnished": define_boolean("TRUE", "FALSE"),
        "amenities": define_set("balcony, parking, elevator, garden, dishwasher, gym"),
        "available_from": define_date("2027-03-01", 120, "%d %b %Y"),
    },
    "wine": {
        "colour": define_category("red, white, rosé, sparkling"),
        "country": define_category("France, Italy, Spain, Chile, New Zealand"),
        "vintage": define_number(2012, 2025),
        "price": define_number(6, 60, 0.5, "£{:.2f}"),
        "alcohol": define_number(9, 15, 0.5, "{:g}%"),
        "organic": define_boolean("Y", "N"),
        "pairs_with": define_set("fish, beef, cheese, chicken, dessert, pasta", "; "),
    },
    "class": {
        "activity": define_category("yoga, pilates, boxing, spinning, swimming"),
        "level": define_category("beginner, intermediate, advanced"),
        "day": define_category("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday"),
        "start_time": define_time(420, 1200, 30, template="%I:%M %p"),
        "end_time": define_time(30, 120, 15, after="start_time", template="%I:%M %p"),
        "fee": define_number(5, 30, 1, "${:g}"),
        "instructor": define_category("Maria, Tom, Priya, Chen"),
    },
    "car": {
        "make": define_category("Toyota, Ford, BMW, Kia, Volvo"),
        "fuel": define_category("petrol, diesel, hybrid, electric"),
        "gearbox": define_category("manual, automatic"),
        "year": define_number(2012, 2026),
        "mileage": define_number(2000, 140_000, 500, "{:,g} miles"),
        "price": define_number(2500, 38_000, 250, "£{:,g}"),
        "seats": define_number(2, 7),
        "paint_colour": define_category(COLOURS),
        "interior_colour": define_category(COLOURS),
    },
}
