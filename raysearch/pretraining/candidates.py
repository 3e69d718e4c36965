"""What all candidates have in common. Each method adds its own fields."""

import hashlib
import json
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from raysearch.pretraining import ft_transformer
from raysearch.pretraining.networks import Encoder, Mlp

# Strict, so that YAML's `yes` is not taken for 1.
Count = Annotated[int, Field(ge=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Precision = Literal["auto", "float32", "bfloat16"]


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

    @model_validator(mode="before")
    @classmethod
    def _transformer_sizes(cls, fields: Any) -> Any:
        """Its authors' defaults, where the fields' own are those of the MLP."""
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
        """A method that does not give the network whole rows overrides this."""
        return Mlp("encoder", (n_inputs, *[self.width] * self.depth), self.batch_norm, self.linear_output)

    @property
    def trains_alone(self) -> bool:
        """Whether a pack would gain nothing, as its models would run one after another."""
        return self.encoder == "ft-transformer"

    @property
    def key(self) -> str:
        """Stable across processes, and across versions that add a field with a default."""
        changed = {"method": self.method, **self.model_dump(mode="json", exclude_defaults=True)}
        return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def shape(self) -> str:
        """Equal for candidates that can share a pack."""
        return self.model_dump_json(exclude=set(self.PER_MODEL))

    @property
    def label(self) -> str:
        """A short name for people."""
        return self.method

    @property
    def changed_settings(self) -> dict[str, Any]:
        """What sets it apart besides its label."""
        return self.model_dump(exclude_defaults=True, exclude=set(self.PER_MODEL))

    def columns(self) -> dict[str, Any]:
        """The fields as plain values, for a results table."""
        return self.model_dump(mode="json")

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values in some fields."""
        return self.model_validate({**self.model_dump(), **changes})
