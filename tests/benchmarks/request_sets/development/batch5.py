"""Batch 5 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

TEAMS = "Arsenal, Chelsea, Everton, Fulham, Aston Villa"
TABLES = {
    "match": {
        "home_team": define_category(TEAMS),
        "away_team": define_category(TEAMS, unlike="home_team"),
        "competition": define_category("league, cup, friendly"),
        "match_date": define_date("2027-08-14", 100, "%a %d %B %Y"),
        "kick_off": define_time(720, 1215, 15),
        "seat_price": define_number(15, 160, 5, "£{:g}"),
        "stand": define_category("North, South, East, West"),
        "wheelchair_access": define_boolean("Y", "N"),
    },
    "fridge": {
        "brand": define_category("Bosch, Samsung, LG, Miele, Whirlpool"),
        "finish": define_category("stainless steel, white, black, cream"),
        "capacity_l": define_number(90, 630, 10),
        "width_mm": define_number(500, 950, 50),
        "noise_db": define_number(32, 46),
        "warranty": define_number(12, 60, 12, "{:g} months"),
        "price_usd": define_number(299, 2999, 50, "{:.2f}"),
        "in_stock": define_boolean("1", "0"),
        "extras": define_set("ice maker, water dispenser, wine rack, door alarm, wifi", " | "),
    },
    "tutor": {
        "subjects": define_set("maths, physics, chemistry, history, biology, music"),
        "level": define_category("primary, secondary, university"),
        "day": define_category("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday"),
        "starts": define_time(480, 1140, 30, template="%I:%M%p"),
        "ends": define_time(60, 180, 30, after="starts", template="%I:%M%p"),
        "hourly_rate": define_number(15, 90, 1, "${:g}/hr"),
        "years_experience": define_number(1, 25),
        "reviews": define_number(0, 300),
        "online": define_boolean("Yes", "No"),
    },
    "coffee": {
        "Origin": define_category("Ethiopia, Colombia, Brazil, Kenya, Costa Rica"),
        "Roast": define_category("light, medium, dark"),
        "Grind": define_category("whole bean, espresso, filter"),
        "Bag_Size": define_number(250, 1000, 250, "{:g}g"),
        "Price": define_number(7, 48, 0.5, "CHF {:.2f}"),
        "Tasting_Notes": define_set("chocolate, citrus, caramel, berry, hazelnut, vanilla"),
        "Decaf": define_boolean(),
        "Roasted_On": define_date("2027-01-04", 80, "%d/%m/%Y"),
        "Discount": define_number(0, 40, 5, "{:g}%"),
    },
    "office": {
        "district": define_category("Downtown, Midtown, Harbor, Old Town, Uptown"),
        "floor": define_number(1, 30),
        "area": define_number(200, 5000, 100, "{:,g} sq ft"),
        "desks": define_number(2, 60),
        "monthly_rent": define_number(800, 15_000, 100, "${:,g}"),
        "deposit": define_number(500, 20_000, 500, "${:,g}"),
        "minimum_term": define_number(3, 36, 3, "{:g} months"),
        "furnished": define_boolean("true", "false"),
        "includes": define_set("kitchen, reception, cleaning, bike storage, meeting room", "; "),
    },
}
