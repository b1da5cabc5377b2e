"""Batch 7 of the tables of the development set."""

from ..tables import (
    define_boolean,
    define_category,
    define_date,
    define_number,
    define_set,
    define_time,
)

FABRICS = "wool, cotton, nylon, fleece, polyester"
TABLES = {
    "account": {
        "bank": define_category("Barclays, HSBC, Santander, Monzo, Nationwide"),
        "account_type": define_category("fixed rate, easy access, ISA, notice"),
        "interest_rate": define_number(0.5, 6, 0.05, "{:.2f}%"),
        "minimum_deposit": define_number(0, 10_000, 250, "£{:,g}"),
        "term_years": define_number(1, 5),
        "withdrawals_per_year": define_number(0, 12),
        "offer_ends": define_date("2027-02-01", 150, "%d/%m/%Y"),
        "joint": define_boolean("Yes", "No"),
        "managed_by": define_set("app, branch, phone, post"),
    },
    "race": {
        "City": define_category("Dublin, Cork, Galway, Belfast, Limerick"),
        "Surface": define_category("road, trail, track, sand"),
        "Distance": define_number(5, 50, 5, "{:g} km"),
        "Elevation_Gain": define_number(0, 1200, 20, "{:g} m"),
        "Race_Day": define_date("2027-04-03", 180, "%B %d %Y"),
        "Start": define_time(390, 1140, 15, template="%I:%M %p"),
        "Entry_Fee": define_number(10, 120, 5, "{:g} euro"),
        "Chip_Timed": define_boolean("Y", "N"),
        "Goodies": define_set("medal, t-shirt, photos, snacks, massage", " + "),
    },
    "nursery": {
        "neighbourhood": define_category("Northcote, Fitzroy, Carlton, St Kilda, Richmond"),
        "approach": define_category("Montessori, Steiner, play-based, bilingual"),
        "opens": define_time(360, 540, 15),
        "closes": define_time(900, 1170, 30),
        "daily_fee": define_number(70, 190, 5, "A${:g}"),
        "children_per_carer": define_number(3, 11),
        "waiting_list": define_number(0, 40, 2, "{:g} weeks"),
        "meals_provided": define_boolean(),
        "classes": define_set("music, swimming, yoga, gardening, art", "; "),
    },
    "painting": {
        "medium": define_category("oil, acrylic, watercolour, gouache"),
        "subject": define_category("landscape, portrait, abstract, still life, seascape"),
        "width_in": define_number(8, 72, 2),
        "height_in": define_number(8, 60, 2),
        "year_painted": define_number(1850, 2025),
        "current_bid": define_number(200, 50_000, 200, "${:,g}"),
        "bid_count": define_number(1, 45),
        "auction_date": define_date("2027-06-07", 30),
        "framed": define_boolean("true", "false"),
    },
    "jacket": {
        "Label": define_category("Patagonia, Columbia, Barbour, Uniqlo, North Face"),
        "Department": define_category("men, women, kids"),
        "Size": define_category("XS, S, M, L, XL"),
        "OuterFabric": define_category(FABRICS),
        "Lining": define_category(FABRICS, unlike="OuterFabric"),
        "Weight": define_number(200, 1800, 50, "{:,g} g"),
        "Pockets": define_number(1, 8),
        "SalePrice": define_number(300, 4500, 100, "{:g} kr"),
        "Waterproof": define_boolean("1", "0"),
    },
}
