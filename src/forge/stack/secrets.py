"""The values behind `{env:NAME}`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from forge.errors import BadInput
from forge.masking import Masker
from forge.usecase.model import UseCase
from forge.usecase.placeholders import variables


@dataclass(frozen=True)
class Secrets:
    by_name: Mapping[str, str] = field(default_factory=dict, repr=False)
    # For those that reach a service in another way.
    others: Masker = field(default_factory=Masker)

    @classmethod
    def of(cls, use_case: UseCase) -> "Secrets":
        if unset := missing(use_case):
            raise BadInput(
                f"{use_case.name} takes {', '.join(unset)} from your environment, with "
                f"{{env:{unset[0]}}}. Set {'it' if len(unset) == 1 else 'them'}, and try again."
            )
        return cls({name: os.environ[name] for name in variables(use_case.texts)})

    @property
    def placeholders(self) -> dict[str, str]:
        return {f"env:{name}": value for name, value in self.by_name.items()}

    @property
    def masker(self) -> Masker:
        return Masker.of(*self.by_name.values()) | self.others


def missing(use_case: UseCase) -> list[str]:
    return [name for name in variables(use_case.texts) if name not in os.environ]
