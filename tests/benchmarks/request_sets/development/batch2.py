"""Batch 2 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

TOWNS = "Leeds, Bristol, Oxford, Glasgow, York"
TABLES = {
    "coach": {
        "from": define_category(TOWNS),
        "to": define_category(TOWNS, unlike="from"),
        "travel_date": define_date("2027-09-10", 12, "%d/%m/%Y"),
        "departs": define_time(330, 1110, 10),
        "arrives": define_time(70, 320, 10, after="departs"),
        "ticket_price": define_number(4, 48, 0.5, "£{:.2f}"),
        "operator": define_category("Swiftline, Northern Star, Greenway"),
        "wifi": define_boolean("Yes", "No"),
    },
    "trail": {
        "region": define_category("Highlands, Lake District, Snowdonia, Dartmoor, Cotswolds"),
        "difficulty": define_category("easy, moderate, hard"),
        "length_km": define_number(2, 32, 0.5),
        "ascent": define_number(40, 1400, 10, "{:g} m"),
        "walking_time": define_number(1, 10, 0.5, "{:g} hours"),
        "dogs_allowed": define_boolean(),
        "features": define_set("waterfall, castle, forest, pub, summit, beach", "|"),
        "rating": define_number(2.5, 5, 0.1, "{:.1f}"),
    },
    "job": {
        "department": define_category("Engineering, Sales, Marketing, Finance, Customer Support"),
        "city": define_category("Boston, Denver, Austin, Seattle, New York"),
        "contract": define_category("permanent, temporary, internship, freelance"),
        "salary": define_number(30_000, 180_000, 1000, "${:,g}"),
        "hours_per_week": define_number(16, 44, 2),
        "remote": define_boolean("true", "false"),
        "skills": define_set("Python, SQL, Excel, Spanish, negotiation, design"),
        "start_date": define_date("2027-04-01", 150, "%B %d, %Y"),
    },
    "recipe": {
        "cuisine": define_category("Thai, Mexican, Indian, Greek, Japanese"),
        "course": define_category("starter, main, dessert, breakfast"),
        "prep_time": define_number(5, 60, 5, "{:g} min"),
        "cook_time": define_number(5, 150, 5, "{:g} min"),
        "calories": define_number(120, 980, 10),
        "servings": define_number(1, 8),
        "vegetarian": define_boolean("Y", "N"),
        "ingredients": define_set("rice, eggs, nuts, mushrooms, tomatoes, coconut, garlic", "; "),
    },
    "headset": {
        "brand": define_category("Sony, Bose, Jabra, Sennheiser, JBL"),
        "style": define_category("over-ear, on-ear, in-ear"),
        "colour": define_category("black, white, silver, blue, pink"),
        "price": define_number(19, 449, 5, "{:g} EUR"),
        "weight": define_number(20, 400, 5, "{:g} g"),
        "battery_life": define_number(4, 70, 1, "{:g} h"),
        "noise_cancelling": define_boolean("1", "0"),
        "connections": define_set("Bluetooth, USB-C, jack, NFC"),
        "release_date": define_date("2022-01-01", 1800),
    },
}
