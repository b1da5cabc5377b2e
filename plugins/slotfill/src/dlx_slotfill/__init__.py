"""The slot-filling task of Carrara et al. (2018), in which a keypad request can cause a hang-up."""
