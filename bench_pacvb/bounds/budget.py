"""The account of where a certificate's ε goes, and of what it assumes."""


class Budget:
    def __init__(self, eps: float) -> None:
        self.remaining = eps
        self._spent: dict[str, float] = {}
        self.assumptions: list[str] = []

    def assume(self, *sentences: str) -> None:
        self.assumptions += sentences

    def spend(self, purpose: str, share: float) -> float:
        """Set that share of what remains aside for `purpose`, and return the amount."""
        amount = share * self.remaining
        self._spent[purpose] = amount
        self.remaining -= amount
        return amount

    def split_among(self, count: int, what: str) -> None:
        """A union bound: `count` candidates share what remains, and only one of them is used."""
        if count > 1:
            self._spent[f"the choice among {count} {what}"] = self.remaining * (1 - 1 / count)
            self.remaining /= count

    def account(self) -> dict[str, float]:
        return self._spent | {"the bound itself": self.remaining}
