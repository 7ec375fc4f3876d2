"""Names for what transformers hands out. Its classes are chosen by a model's config, so no checker can know them."""

from typing import Any, TypeAlias

Transformer: TypeAlias = Any  # a model, or one of its layers
TransformerCache: TypeAlias = Any
TransformerConfig: TypeAlias = Any
TransformerTokenizer: TypeAlias = Any
AutoClass: TypeAlias = Any  # such as AutoModel
