"""What is installed: plugins are found through entry points and asked for each kind of thing on demand."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, cast

import pluggy

from epibridge import hookspecs
from epibridge.errors import InputError, PluginError, suggestion
from epibridge.record import note

if TYPE_CHECKING:
    import pandas as pd


KINDS = [name.removeprefix("epibridge_") for name in vars(hookspecs) if name.startswith("epibridge_")]
KINDS.remove("nested_plugins")


class Registry:
    """The plugins of this process. A plugin that raises is reported, and the rest work."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("epibridge")
        self.manager.add_hookspecs(hookspecs)
        self.failures: dict[str, str] = {}
        self.packages: dict[str, str] = {}
        self._found: dict[str, dict[str, tuple[str, Any]]] = {}
        for entry in entry_points(group="epibridge"):
            package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
            if entry.name in self.packages:
                raise PluginError(
                    f"{self.packages[entry.name]} and {package} both have a plugin named {entry.name}. "
                    "Uninstall one of them."
                )
            self.packages[entry.name] = package
            with self._surviving(entry.name):
                self.manager.register(entry.load(), entry.name)
        for hook in self.manager.hook.epibridge_nested_plugins.get_hookimpls():
            with self._surviving(hook.plugin_name):
                for name, origin, plugin in cast("Any", hook.function()):
                    self.packages[name] = origin
                    self.manager.register(plugin, name)

    @contextmanager
    def _surviving(self, plugin: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[plugin] = f"{type(error).__name__}: {error}"
            note(f"Plugin {plugin} is broken and was skipped ({self.failures[plugin]}).")

    def _claims(self, kind: str) -> dict[str, tuple[str, Any]]:
        """Each lower-cased name and alias of this kind, with its plugin and its item."""
        if kind not in self._found:
            claims: dict[str, tuple[str, Any]] = {}
            for hook in getattr(self.manager.hook, f"epibridge_{kind}").get_hookimpls():
                named = []
                with self._surviving(hook.plugin_name):
                    given = hook.function()
                    items = pkgutil.resolve_name(given) if isinstance(given, str) else given
                    named = [(n, i) for i in items for n in (i.name, *getattr(i, "aliases", ()))]
                for name, item in named:
                    owner, first = claims.setdefault(name.lower(), (hook.plugin_name, item))
                    if first is not item:
                        rivals = f"Plugins {owner} and {hook.plugin_name} both claim"
                        raise PluginError(
                            f"{f'Plugin {owner} twice claims' if owner == hook.plugin_name else rivals} the name "
                            f"{name} among {kind.replace('_', ' ')}. Rename or remove one of them."
                        )
            self._found[kind] = claims
        return self._found[kind]

    def items(self, kind: str, plugin: str | None = None) -> list[Any]:
        """Everything of one kind (``clocks``, ``commands``, …), from every plugin or from one."""
        claims = self._claims(kind).values()
        return list({id(item): item for owner, item in claims if plugin in (None, owner)}.values())

    def find(self, kind: str, name: str) -> Any | None:
        """The item with this name or alias in any letter case, or None."""
        return self._claims(kind).get(name.lower(), (None, None))[1]

    def get(self, kind: str, name: str) -> Any:
        """As `find`, but an unknown name raises `InputError` with the nearest known one."""
        item = self.find(kind, name)
        if item is None:
            near = suggestion(name, (item.name for item in self.items(kind)))
            raise InputError(f"There is no {kind.replace('_', ' ').removesuffix('s')} named {name}.{near}")
        return item

    @contextmanager
    def including(self, plugin: object, name: str) -> Iterator[None]:
        """Register a module or object with hook implementations for the length of a ``with`` block."""
        self.manager.register(plugin, name)
        self.packages[name] = "this run"
        self._found.clear()
        try:
            yield
        finally:
            self.manager.unregister(plugin)
            self.failures.pop(name, None)
            del self.packages[name]
            self._found.clear()


@cache
def registry() -> Registry:
    """The registry of this process, made on first use."""
    return Registry()


def list_plugins() -> pd.DataFrame:
    """A row per installed plugin: its package, how many things of each kind it registers, and its status."""
    import pandas as pd

    plugins = registry()
    rows = [
        {"plugin": name, "package": package} | {kind: len(plugins.items(kind, name)) for kind in KINDS}
        for name, package in plugins.packages.items()
    ]
    return pd.DataFrame([row | {"status": plugins.failures.get(str(row["plugin"]), "ok")} for row in rows])
