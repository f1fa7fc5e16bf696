"""What a summary says of an experiment's parts, games and roles."""

from estimation.specification.environment import Setting
from estimation.specification.specification import Specification

UNLIKE_UNITS = 2.0  # the ratio of two games' spreads of payoffs beyond which a common λ deserves a note


def describe_design(spec: Specification, settings: list[Setting], has_parts: bool) -> list[str]:
    notes = [_describe_carry(spec.carry)] if has_parts or spec.carry is not None else []
    if len({(one.role, one.strategies) for one in settings}) > 1:
        restarts = " Learning restarts where a subject's role or strategies change." * bool(notes)
        notes.append(f"The roles and games share their parameters of learning.{restarts}")
    spreads = sorted((float(one.payoffs.std()), one.treatment) for one in settings if one.payoffs.std())
    own = "lam" in spec.by or "treatment" in spec.covariates.get("lam", ())
    if spec.known and spec.keywords.get("lam") and spec.keywords["lam"].dimension and not own and spreads:
        (least, flat), (most, steep) = spreads[0], spreads[-1]
        if most > UNLIKE_UNITS * least and flat != steep:
            notes.append(
                f"lam is per unit of payoff and common to the games, whose payoffs spread {most / least:.1f} times as "
                f"widely in {steep} as in {flat}. If their units differ, state both in money, or put lam in by."
            )
    return notes


def _describe_carry(carry: float | str | None) -> str:
    start = "A subject keeps her parameters through all parts, and her learning"
    if carry is None:
        return f"{start} carries over by the shares that the simulation recorded."
    if isinstance(carry, str):
        return f"{start} carries over into each by the estimated share carry."
    how = {0.0: "restarts in each", 1.0: "carries over whole"}.get(carry, "carries over in part")
    return f"{start} {how} (carry = {carry:g})."
