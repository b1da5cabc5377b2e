"""Batch 3 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

PORTS = "Piraeus, Naxos, Paros, Mykonos, Santorini"
TABLES = {
    "ferry": {
        "departure_port": define_category(PORTS),
        "arrival_port": define_category(PORTS, unlike="departure_port"),
        "sailing_date": define_date("2027-07-05", 14, "%d.%m.%Y"),
        "departure_time": define_time(360, 1080, 15),
        "arrival_time": define_time(45, 330, 15, after="departure_time"),
        "fare": define_number(12, 95, 0.5, "€{:.2f}"),
        "company": define_category("Blue Star, Seajets, Hellenic"),
        "takes_cars": define_boolean("Yes", "No"),
    },
    "laptop": {
        "Manufacturer": define_category("Dell, Lenovo, HP, Asus, Acer"),
        "Screen": define_number(11, 17, 1, '{:g}"'),
        "RAM": define_number(8, 64, 8, "{:g} GB"),
        "Storage": define_number(250, 2000, 250, "{:g} GB"),
        "Weight": define_number(0.9, 3.2, 0.1, "{:.1f} kg"),
        "Price": define_number(349, 2599, 50, "${:,.2f}"),
        "Touchscreen": define_boolean("TRUE", "FALSE"),
        "Ports": define_set("HDMI, Thunderbolt, Ethernet, USB-A, SD card"),
    },
    "campsite": {
        "county": define_category("Devon, Norfolk, Cumbria, Kent, North Yorkshire"),
        "pitch_type": define_category("tent, caravan, yurt, cabin"),
        "price_per_night": define_number(10, 120, 2, "£{:g}"),
        "max_guests": define_number(2, 8),
        "distance_to_beach": define_number(0.5, 25, 0.5, "{:g} miles"),
        "check_in_from": define_time(660, 1020, 30, template="%I:%M %p"),
        "pets": define_boolean("Y", "N"),
        "facilities": define_set("showers, shop, playground, laundry, pool, fire pit", "; "),
    },
    "dog": {
        "breed": define_category("Labrador, Beagle, Greyhound, Poodle, Border Collie"),
        "sex": define_category("male, female"),
        "age_years": define_number(1, 13),
        "weight_lbs": define_number(12, 90),
        "adoption_fee": define_number(50, 450, 25, "${:g}"),
        "house_trained": define_boolean(),
        "good_with": define_set("kids, cats, strangers, horses", "|"),
        "intake_date": define_date("2026-01-01", 360, "%m/%d/%Y"),
    },
    "concert": {
        "genre": define_category("jazz, rock, classical, hip hop, folk"),
        "venue": define_category("Apollo, Roundhouse, Barbican, Union Chapel"),
        "date": define_date("2027-10-01", 61, "%d %b %Y"),
        "start_time": define_time(1020, 1320, 30, template="%I:%M %p"),
        "length": define_number(45, 210, 15, "{:g} mins"),
        "ticket": define_number(10, 140, 5, "{:g} GBP"),
        "tickets_left": define_number(1, 120),
        "seated": define_boolean(),
    },
}
