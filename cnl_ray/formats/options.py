"""The value of `--format`: a format's name, settings that say how to read a file, or both."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

from cnl_ray.core.errors import InputError


@dataclass(frozen=True)
class Options:
    """Each is empty where the file's own evidence is to decide."""

    name: str = ""
    text: str = ""  # a field, or a column by its name or number
    tokens: str = ""
    tags: str = ""  # several are joined by +
    spans: str = ""
    start: str = ""  # a field of each span
    end: str = ""
    label: str = ""
    ends: str = ""
    labels: str = ""  # what the tags 0, 1, 2 and so on stand for, joined by +
    outside: str = ""  # the tag that stands for O
    trust: str = ""  # that labels and tokens are as meant, however odd
    encoding: str = ""

    @classmethod
    def parse(cls, value: str | None) -> Self:
        """From a value such as `doccano,spans=marks,ends=inclusive`."""
        settings, known = {}, [field.name for field in fields(cls)]
        for part in filter(str.strip, (value or "").split(",")):
            key, setting = map(str.strip, part.split("=", 1) if "=" in part else ("name", part))
            if key not in known or key in settings or not setting:
                hint = f"give KEY=VALUE once for any of {', '.join(known[1:])}, and join several values with +"
                raise InputError(f"--format {value}: cannot use {part!r}; {hint}.")
            settings[key] = setting
        for key, choices in (("ends", ("inclusive", "exclusive")), ("trust", ("yes",))):
            if settings.get(key, choices[0]) not in choices:
                raise InputError(f"--format {value}: {key} must be {' or '.join(choices)}.")
        try:
            "".encode(settings.get("encoding", "utf-8"))
        except LookupError:
            raise InputError(f"--format {value}: Python knows no such encoding; try cp1252 or gb18030.") from None
        return cls(**settings)

    @cached_property
    def named(self) -> list[str]:
        """The fields or columns that the user named."""
        return [name for name in (self.text, self.tokens, self.spans, *self.tags.split("+")) if name]
