"""Figures from Tang, Shen, Guo and Cui, 2022, doi:10.1155/2022/7330465 (CC BY), in percent."""

# Section 5.3.1: each attack's best accuracy, in the closed and in the open world.
ACCURACY = {"df": ("98.1%", "96.0%"), "var-cnn": ("97.6%", "96.4%"), "awf": ("96-97%", "91.3%")}

# Section 5.3.2, closed world: defense success by overhead.
SUCCESS = {0.3: "over 90%", 0.4: "96%"}

# Table 3: defense success by head rate, then by injection rate from 0.1 to 1.0. Its rows are read
# as head rates, the only reading under which the paper's text about the table holds.
GRID: dict[float, tuple[int | None, ...]] = {
    0.1: (None, None, None, None, 41, 46, 47, 52, 56, 56),
    0.2: (None, None, 47, 56, 62, 66, 72, 78, 77, 82),
    0.3: (None, 39, 58, 68, 75, 80, 84, 89, 89, 91),
    0.4: (None, 46, 67, 78, 84, 88, 91, 94, 93, 96),
    0.5: (23, 54, 74, 86, 91, 94, 95, 96, 96, 98),
    0.6: (24, 59, 81, 90, 94, 96, 96, 97, 97, 98),
    0.7: (26, 64, 83, 91, 95, 97, 97, 98, 98, 99),
    0.8: (27, 66, 87, 94, 97, 98, 98, 98, None, None),
    0.9: (29, 71, 90, 94, 96, 97, 98, None, None, None),
    1.0: (33, 74, 90, 95, 97, 98, 98, None, None, None),
}

# Table 4: bandwidth and the accuracy of a retrained DF.
RETRAINED = {"wtf-pad": ("+64%", "90.5%"), "walkie-talkie": ("+31%", "49.4%")}

# Table 5, on a GPU: mean milliseconds per segment and per load, by overhead.
MILLISECONDS = {
    0.1: (1.88, 184.67),
    0.2: (1.86, 182.26),
    0.3: (1.85, 179.85),
    0.4: (1.84, 179.65),
    0.5: (1.89, 186.92),
    0.6: (1.85, 181.37),
    0.7: (1.89, 184.38),
}
