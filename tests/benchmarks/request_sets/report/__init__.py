"""The tables of the report set. Tuning an NLU on this set invalidates its figure."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

BRANCHES = "Sydney, Melbourne, Brisbane, Adelaide, Perth"
TABLES = {
    "campervan": {
        "pickup": define_category(BRANCHES),
        "dropoff": define_category(BRANCHES, unlike="pickup"),
        "start_date": define_date("2027-11-08", 18, "%d/%m/%Y"),
        "hire_length": define_number(3, 21, 1, "{:g} days"),
        "berths": define_number(2, 6),
        "daily_rate": define_number(45, 260, 5, "${:g}"),
        "transmission": define_category("manual, automatic"),
        "insurance_included": define_boolean("Yes", "No"),
        "equipment": define_set("shower, toilet, awning, microwave, solar panel, TV"),
    },
    "resort": {
        "country": define_category("France, Austria, Italy, Switzerland, Norway"),
        "suited_to": define_category("beginner, intermediate, expert"),
        "altitude": define_number(600, 2400, 50, "{:,g} m"),
        "piste_km": define_number(20, 400, 10),
        "lifts": define_number(4, 80),
        "day_pass": define_number(30, 95, 1, "€{:g}"),
        "opening_date": define_date("2027-11-15", 45, "%d %B %Y"),
        "night_skiing": define_boolean("Y", "N"),
        "activities": define_set("sledging, spa, ice skating, paragliding, snowshoeing", "; "),
    },
    "sofa": {
        "Style": define_category("corner, chesterfield, loveseat, modular, recliner"),
        "Material": define_category("leather, velvet, linen, corduroy"),
        "Colour": define_category("grey, navy, green, beige, mustard"),
        "Seats": define_number(2, 6),
        "Width": define_number(130, 320, 5, "{:g} cm"),
        "Depth": define_number(75, 120, 5, "{:g} cm"),
        "Price": define_number(299, 3499, 50, "£{:,g}"),
        "DeliveryTime": define_number(1, 12, 1, "{:g} weeks"),
        "Washable": define_boolean("TRUE", "FALSE"),
    },
    "appointment": {
        "specialty": define_category("dentist, physiotherapist, dermatologist, optician, GP"),
        "clinic": define_category("Riverside, Parkview, Hillcrest, Market Street"),
        "date": define_date("2027-02-15", 28, "%m/%d/%Y"),
        "time": define_time(450, 1170, 15, template="%I:%M %p"),
        "duration_min": define_number(15, 90, 15),
        "fee": define_number(25, 240, 5, "{:g} USD"),
        "distance": define_number(0.5, 20, 0.5, "{:g} km"),
        "languages": define_set("English, Polish, Mandarin, Arabic, Portuguese", "/"),
        "free_parking": define_boolean(),
    },
    "game": {
        "category": define_category("strategy, party, family, trivia, puzzle"),
        "publisher": define_category("Hasbro, Ravensburger, Asmodee, Kosmos"),
        "max_players": define_number(2, 10),
        "playing_time": define_number(15, 180, 15, "{:g} mins"),
        "price": define_number(8, 90, 1, "{:.2f} €"),
        "rating": define_number(5, 9.5, 0.1, "{:.1f}"),
        "year_published": define_number(1995, 2026),
        "cooperative": define_boolean("1", "0"),
        "themes": define_set("pirates, space, fantasy, animals, zombies, trains", "|"),
    },
}
