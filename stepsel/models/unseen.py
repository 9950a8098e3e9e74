"""What a subset search that was cut short knows of the subsets that it has not seen."""

from typing import NamedTuple

from stepsel.arrays import Floats, Ints


class Unseen(NamedTuple):
    """The arrays run over the sizes at which one could still be listed."""

    parameters: Ints
    floors: Floats  # under its SSE or deviance
    gap: float  # the largest share by which it could undercut a listed subset

    @classmethod
    def of(cls, floors: Floats, limits: Floats, intercept: bool) -> "Unseen":
        """Both run over every size. A subset is listed if it is under its size's limit."""
        (sizes,) = (floors < limits).nonzero()
        return cls(sizes + intercept, floors[sizes], float((1 - floors[sizes] / limits[sizes]).max(initial=0)))
