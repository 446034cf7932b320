"""MkDocs hook that adds the README as the front page, and a reference written from the plugin."""

import html
import inspect
from pathlib import Path

from mkdocs.structure.files import File
from qiime2.sdk import PluginManager


def on_files(files, config):
    root = Path(config.config_file_path).parent
    pages = {"reference.md": reference()}
    for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md"):
        pages[name] = (root / name).read_text().replace("](docs/", "](")
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def reference():
    plugin = PluginManager().get_plugin(id="strain")
    sections = [
        "# Reference",
        "In Python, actions are in `qiime2.plugins.strain.actions`, and names have underscores "
        "in place of hyphens.",
        *(action_section(plugin.actions[name]) for name in sorted(plugin.actions)),
        "## Formats",
        table(
            ["Format", "Holds"],
            [
                [f"`{name}`", text(inspect.cleandoc(record.format.__doc__))]
                for name, record in sorted(plugin.formats.items())
                if record.format.__doc__
            ],
        ),
    ]
    return "\n\n".join(sections)


def action_section(action):
    signature = action.signature
    groups = {"i": signature.inputs, "p": signature.parameters, "o": signature.outputs}
    rows = [
        [
            f"`{option(kind, name, spec)}`",
            text(spec.qiime_type),
            default(spec),
            text(spec.description),
        ]
        for kind, specs in groups.items()
        for name, spec in specs.items()
    ]
    return "\n\n".join(
        [
            f"## {action.id.replace('_', '-')}",
            f"{text(action.name)}. {text(action.description)}",
            table(["Option", "Type", "Default", "Meaning"], rows),
        ]
    )


def option(kind, name, spec):
    name = name.replace("_", "-")
    return f"--m-{name}-file" if spec.qiime_type.name == "Metadata" else f"--{kind}-{name}"


def default(spec):
    if not spec.has_default():
        return "required"
    return "none" if spec.default is None else f"`{spec.default}`"


def text(value):
    return html.escape(" ".join(str(value).split()), quote=False).replace("|", "&#124;")


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
