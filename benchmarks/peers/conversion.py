"""A Hugging Face model as CTranslate2 stores it."""

from pathlib import Path
from typing import Any


def convert(name: str, target: Path, quantization: str = "int8") -> None:
    from ctranslate2.converters import TransformersConverter

    class Converter(TransformersConverter):
        def load_model(self, *arguments: Any, **options: Any) -> Any:
            """Restores two settings that the converter reads and transformers 5 no longer writes."""
            model = super().load_model(*arguments, **options)
            model.config.normalize_before = model.config.model_type == "mbart"
            if model.config.model_type == "mbart":
                model.config.tokenizer_class = "MBart50Tokenizer"  # or else decoding has no start token
            return model

        def load_tokenizer(self, *arguments: Any, **options: Any) -> Any:
            tokenizer = super().load_tokenizer(*arguments, **options)
            tokenizer.bos_token = tokenizer.bos_token or tokenizer.eos_token  # mBART has none, and never uses it
            return tokenizer

    Converter(name).convert(str(target), quantization=quantization)
