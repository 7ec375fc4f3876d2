"""The arguments that `augment` and `evaluate` share."""

import argparse


def add_set_argument(parser: argparse._ActionsContainer, example: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"one setting, such as {example}; repeatable"
    )


def overrides(arguments: argparse.Namespace, **flags: object) -> dict[str, object]:
    """The --set values, under the flags that were given; `section__name` stands for `section.name`."""
    from cnl_ray.config import parse_override

    named = {key.replace("__", "."): value for key, value in flags.items() if value is not None}
    return dict(map(parse_override, arguments.set)) | named
