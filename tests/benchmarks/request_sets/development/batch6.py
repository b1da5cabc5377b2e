"""Batch 6 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

LANDMARKS = "Cathedral, Castle, Central Station, Old Bridge, Museum"
COLOURS = "black, blue, brown, green, white"
TABLES = {
    "book": {
        "genre": define_category("crime, romance, biography, poetry, travel"),
        "format": define_category("hardback, paperback, ebook"),
        "condition": define_category("new, good, worn"),
        "pages": define_number(80, 960, 8),
        "list_price": define_number(2.99, 39.99, 1, "£{:.2f}"),
        "stars": define_number(2, 5, 0.1, "{:.1f}"),
        "published": define_date("2012-01-01", 5400),
        "signed": define_boolean("Yes", "No"),
    },
    "plan": {
        "Network": define_category("Vodafone, Orange, Telekom, Lycamobile"),
        "Data": define_number(5, 200, 5, "{:g}GB"),
        "Call_Minutes": define_number(100, 3000, 100),
        "Speed": define_number(25, 500, 25, "{:g} Mbps"),
        "Monthly_Cost": define_number(5, 65, 1, "€{:g}/month"),
        "Setup_Fee": define_number(0, 40, 5, "€{:g}"),
        "Contract_Months": define_number(6, 36, 6),
        "eSIM": define_boolean("Y", "N"),
        "Perks": define_set("roaming, Netflix, Spotify, hotspot, voicemail"),
    },
    "tour": {
        "start_point": define_category(LANDMARKS),
        "end_point": define_category(LANDMARKS, unlike="start_point"),
        "transport": define_category("walking, bus, boat, segway"),
        "tour_date": define_date("2027-05-20", 20, "%d %b %Y"),
        "begins": define_time(480, 1200, 30),
        "duration_hours": define_number(1, 6, 0.5),
        "adult_price": define_number(10, 110, 5, "${:g}"),
        "group_size": define_number(4, 40, 2),
        "lunch_included": define_boolean(),
    },
    "watch": {
        "maker": define_category("Seiko, Casio, Tissot, Citizen, Omega"),
        "movement": define_category("quartz, automatic, solar"),
        "dial_colour": define_category(COLOURS),
        "strap_colour": define_category(COLOURS),
        "diameter": define_number(32, 46, 1, "{:g} mm"),
        "water_resistance": define_number(50, 300, 50, "{:g}m"),
        "price": define_number(60, 4000, 20, "{:,g} USD"),
        "boxed": define_boolean("TRUE", "FALSE"),
        "functions": define_set("chronograph, alarm, stopwatch, compass, backlight", "|"),
    },
    "supplier": {
        "country": define_category("China, Vietnam, Turkey, Portugal, United States"),
        "product": define_category("bottles, boxes, labels, bags"),
        "unit_cost": define_number(0.1, 3, 0.05, "${:.2f}"),
        "min_order_qty": define_number(100, 10_000, 100, "{:,g}"),
        "lead_time_days": define_number(3, 60),
        "defect_rate": define_number(0.1, 5, 0.1, "{:.1f}%"),
        "last_audit": define_date("2025-01-01", 730, "%m/%d/%Y"),
        "free_samples": define_boolean("1", "0"),
        "ships_by": define_set("air, sea, rail, road", "; "),
    },
}
