"""What every classifier shows of what it has learned."""


class Explaining:
    pass
