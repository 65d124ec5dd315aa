"""A ribbed composite cantilever, by beam theory and the rule of mixtures."""

LENGTH, WIDTH = 0.3, 0.1
ALONG_THE_BEAM = {"plain": 0.45, "twill": 0.5, "unidirectional": 0.95}


def sag(x):
    """Return the tip's deflection in millimetres."""
    fibres = 72e9 * x["glass"] + 230e9 * x["carbon"]
    modulus = ALONG_THE_BEAM[x["weave"]] * fibres + x["modulus"] * x["resin"]
    inertia = WIDTH * x["thickness"] ** 3 / 12 * (1 + 0.15 * x["ribs"])
    return 1e3 * x["load"] * LENGTH**3 / (3 * modulus * inertia)
