"""The base class of candidates, with the fields that all share. Each method adds its own."""

import hashlib
import json
from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import to_jsonable_python

from raysearch.pretraining import ft_transformer
from raysearch.pretraining.networks import Encoder, Mlp
from raysearch.pretraining.registry import HOW_TO_REGISTER, REGISTERED, Extension, ExtensionKind, unknown_name

# Strict, so that YAML's `yes` is not taken for 1.
Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Precision = Literal["auto", "float32", "bfloat16"]
# The validation context of a saved candidate, whose extensions need not be registered.
SAVED = "saved"


def known_name(kind: ExtensionKind, built_in: Collection[str] = ()) -> AfterValidator:
    """Return a validator that takes the built-in names of a kind, and those that the user has registered."""
    # Not a closure, which would be pickled with a user's candidate class, and a copy of the registry with it.
    return AfterValidator(partial(_require_known, kind, built_in))


def _require_known(kind: ExtensionKind, built_in: Collection[str], name: str, info: ValidationInfo) -> str:
    if info.context != SAVED and name not in (known := [*built_in, *REGISTERED[kind]]):
        raise ValueError(f"{name}: {unknown_name(name, known)} Is it your own? {HOW_TO_REGISTER}")
    return name


ScoreNames = Annotated[
    tuple[Annotated[str, known_name("score")], ...], AfterValidator(lambda names: tuple(sorted(set(names))))
]


class Candidate(BaseModel):
    """One point of a search space."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    # The fields in which the models of one pack may differ.
    PER_MODEL: ClassVar[frozenset[str]] = frozenset()

    method: str
    encoder: Literal["mlp", "ft-transformer"] = "mlp"
    width: Annotated[Count, Field(ge=8, le=8192)] = 256
    depth: Annotated[Count, Field(le=32)] = 4
    batch_norm: bool = False
    linear_output: bool = False
    learning_rate: Positive = 1e-3
    batch_size: Annotated[Count, Field(ge=2)] = 128
    # Exactly this many steps, in place of the method's own way of stopping.
    training_steps: Count | None = None
    precision: Precision = "auto"
    compiled: bool = False
    uniformity_t: Positive = 2.0
    scored_output: Literal["encoder", "head"] = "encoder"
    # The user's own scores, which are taken beside the built-in ones.
    scores: ScoreNames = ()

    @model_validator(mode="before")
    @classmethod
    def _transformer_sizes(cls, fields: Any) -> Any:
        """Give FT-Transformer its authors' default sizes in place of the MLP's."""
        if not isinstance(fields, dict) or fields.get("encoder") != "ft-transformer":
            return fields
        depth = fields.get("depth", ft_transformer.DEPTH)
        width = ft_transformer.WIDTHS.get(depth) if isinstance(depth, int) else None
        return {"depth": depth, **({"width": width} if width else {}), **fields}

    @field_validator("width", "depth", "linear_output", "compiled")
    @classmethod
    def _suits_the_encoder(cls, value: Any, info: ValidationInfo) -> Any:
        if info.data.get("encoder") == "ft-transformer":
            if info.field_name == "width" and value % ft_transformer.N_HEADS:
                raise ValueError(f"FT-Transformer needs a multiple of its {ft_transformer.N_HEADS} attention heads")
            if info.field_name == "depth" and value not in ft_transformer.WIDTHS:
                raise ValueError(f"FT-Transformer has defaults for at most {max(ft_transformer.WIDTHS)} blocks")
            if value is True:
                raise ValueError("this is a setting of the MLP, not of FT-Transformer")
        return value

    def mlp(self, n_inputs: int) -> Encoder:
        """Return the encoder's network. A method with a network of its own overrides this."""
        return Mlp("encoder", (n_inputs, *[self.width] * self.depth), self.batch_norm, self.linear_output)

    @property
    def is_built_in(self) -> bool:
        """Whether its method comes with raysearch."""
        return type(self).__module__.startswith("raysearch.pretraining.methods.")

    @property
    def has_own_network(self) -> bool:
        """Whether embedding with it needs the user's code."""
        return self.encoder == "mlp" and not type(self).mlp.__module__.startswith("raysearch.")

    @property
    def extensions(self) -> set[Extension]:
        """The user's extensions that training it needs."""
        scores: set[Extension] = {("score", name) for name in self.scores}
        return scores if self.is_built_in else scores | {("method", self.method)}

    @property
    def trains_alone(self) -> bool:
        """Whether a pack would gain nothing, as its models would run one after another."""
        return self.encoder == "ft-transformer"

    @property
    def key(self) -> str:
        """A hash of the fields that is stable across processes, and across versions that add a field with a default."""
        changed = {"method": self.method, **self.model_dump(mode="json", exclude_defaults=True)}
        return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def shape(self) -> str:
        """Equal for candidates that can share a pack."""
        return self.model_dump_json(exclude=set(self.PER_MODEL))

    @property
    def label(self) -> str:
        """A short name for people."""
        return " ".join([self.method, *(f"{name} {getattr(self, name)}" for name in sorted(self.PER_MODEL))])

    @property
    def changed_settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults and that the label does not show."""
        return self.model_dump(exclude_defaults=True, exclude={*self.PER_MODEL, "scores"})

    def columns(self) -> dict[str, Any]:
        """Return the fields as plain values, for a results table."""
        return self.model_dump(mode="json") | {"scores": ", ".join(self.scores) or "none"}

    def to_json(self) -> dict[str, Any]:
        """Return the fields to save. A user's method adds what a process without its class needs to know."""
        fields = self.model_dump(mode="json")
        if self.is_built_in:
            return fields
        described = {name: getattr(self, name) for name in ("key", "label", "changed_settings", "has_own_network")}
        return fields | {"extension": to_jsonable_python(described | {"columns": self.columns()})}

    def __reduce_ex__(self, protocol: Any) -> str | tuple[Any, ...]:
        # The receiver may be unable to import a user's class.
        return super().__reduce_ex__(protocol) if self.is_built_in else (_from_json, (self.to_json(),))

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with other values in some fields."""
        return self.model_validate({**self.model_dump(), **changes})


def _from_json(fields: dict[str, Any]) -> Candidate:
    # The methods import this module.
    from raysearch.pretraining.methods import candidate_from_json

    return candidate_from_json(fields)
