"""Taking rows out of a fitted classifier again."""


class Forgetting:
    pass
