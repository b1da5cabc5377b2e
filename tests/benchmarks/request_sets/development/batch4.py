"""Batch 4 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

DEPOTS = "Hamburg, Rotterdam, Antwerp, Milan, Lyon"
LANGUAGES = "English, French, Korean, Spanish, German"
TABLES = {
    "bike": {
        "type": define_category("road, mountain, hybrid, gravel, folding"),
        "make": define_category("Trek, Giant, Specialized, Cannondale"),
        "frame_material": define_category("aluminium, carbon, steel"),
        "frame_size_cm": define_number(48, 62, 2),
        "gears": define_number(1, 24),
        "weight": define_number(7, 24, 0.5, "{:g}kg"),
        "rrp": define_number(250, 4500, 50, "£{:,g}"),
        "electric": define_boolean("Yes", "No"),
        "accessories": define_set("lights, mudguards, rack, bell, lock"),
    },
    "film": {
        "Genre": define_category("comedy, horror, drama, sci-fi, documentary"),
        "AudioLanguage": define_category(LANGUAGES),
        "SubtitleLanguage": define_category(LANGUAGES, unlike="AudioLanguage"),
        "Year": define_number(1975, 2026),
        "Runtime": define_number(75, 195, 5, "{:g} min"),
        "Score": define_number(4, 9.5, 0.1, "{:.1f}"),
        "Showtime": define_time(660, 1380, 15, template="%I:%M %p"),
        "IMAX": define_boolean(),
    },
    "plant": {
        "kind": define_category("shrub, perennial, climber, fern, herb"),
        "light": define_category("full sun, partial shade, full shade"),
        "flower_colour": define_category("red, yellow, purple, white, orange"),
        "height": define_number(10, 300, 10, "{:g} cm"),
        "spread": define_number(10, 200, 10, "{:g} cm"),
        "cost": define_number(3, 45, 0.5, "{:.2f} €"),
        "evergreen": define_boolean("Y", "N"),
        "attracts": define_set("bees, butterflies, birds, moths", " / "),
    },
    "load": {
        "pickup_city": define_category(DEPOTS),
        "delivery_city": define_category(DEPOTS, unlike="pickup_city"),
        "pickup_date": define_date("2027-03-01", 21, "%d-%b-%Y"),
        "loading_time": define_time(300, 1200, 30),
        "cargo_weight": define_number(500, 24_000, 500, "{:,g} kg"),
        "pallets": define_number(1, 33),
        "trailer": define_category("flatbed, refrigerated, curtainsider, box"),
        "pay": define_number(300, 3500, 50, "EUR {:g}"),
        "hazardous": define_boolean("TRUE", "FALSE"),
    },
    "villa": {
        "island": define_category("Mallorca, Corfu, Sicily, Tenerife, Gran Canaria"),
        "sleeps": define_number(2, 14),
        "bedrooms": define_number(1, 7),
        "bathrooms": define_number(1, 5),
        "weekly_rate": define_number(600, 6000, 100, "${:,g}"),
        "airport_transfer": define_number(10, 120, 5, "{:g} minutes"),
        "available_from": define_date("2027-05-01", 120, "%b %d, %Y"),
        "sea_view": define_boolean(),
        "amenities": define_set("pool, hot tub, air conditioning, barbecue, parking, gym", ";"),
    },
}
