"""Expands the YAML in `dashboards/` into the files that Superset imports.

Superset's own format links everything by UUID, and spells a layout out as a tree. Ours links by
name, and gives a layout as rows.
"""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

Asset = dict[str, Any]

FILTER_PREFIX = "NATIVE_FILTER-"

_ROOT = Path(__file__).parents[1]
_NAMESPACE = uuid.UUID("6b0c5a0e-6f0b-4a53-9d55-3f1d0b7c9e21")
_VERSION = {"version": "1.0.0"}
# Superset offers no way to edit what is managed from outside.
_OURS = _VERSION | {"is_managed_externally": True}
_TYPES = {
    "text": "String",
    "counts": "Int64",
    "numbers": "Float64",
    "times": "DateTime",
    "flags": "Bool",
}


def identity(*names: str) -> uuid.UUID:
    """The same in every installation, so that importing again replaces an asset."""
    return uuid.uuid5(_NAMESPACE, "/".join(names))


def menu() -> list[Asset]:
    return [
        {"name": slug, "label": title, "url": f"/superset/dashboard/{slug}/"}
        for slug, title in _read("shared.yaml")["pages"].items()
    ]


def data_mask(column: str, values: Sequence[str]) -> Asset:
    """The state of a filter that holds these values."""
    if not values:
        return {"extraFormData": {}, "filterState": {}}
    return {
        "extraFormData": {"filters": [{"col": column, "op": "IN", "val": values}]},
        "filterState": {"value": values, "label": ", ".join(values)},
    }


def assets(uri: str) -> dict[str, Asset]:
    """Each file of the import, by its name."""
    files: dict[str, Asset] = {
        "metadata.yaml": _VERSION | {"type": "assets"},
        "databases/pqmeter.yaml": _VERSION
        | _read("database.yaml")
        | {"uuid": str(identity("database", "pqmeter")), "sqlalchemy_uri": uri},
    }
    datasets = _read("datasets.yaml")
    for name, dataset in datasets["datasets"].items():
        files[f"datasets/{name}.yaml"] = _dataset(name, dataset, datasets["common"])
    shared = _read("shared.yaml")
    for slug, title in shared["pages"].items():
        page = _read(f"pages/{slug}.yaml") | {"title": title}
        files[f"dashboards/{slug}.yaml"] = _dashboard(slug, page, shared)
        for chart in _charts(page):
            made = _chart(slug, chart, shared["kinds"][chart["kind"]])
            files[f"charts/{made['uuid']}.yaml"] = made
    return files


def _read(name: str) -> Asset:
    content: Asset = yaml.safe_load((_ROOT / name).read_text(encoding="utf-8"))
    return content


def _dataset(name: str, dataset: Asset, common: Asset) -> Asset:
    groups = [dataset] if dataset.get("common") is False else [common, dataset]
    columns = [
        {"column_name": column, "verbose_name": label, "type": kind, "is_dttm": key == "times"}
        | {"groupby": True, "filterable": True}
        for group in groups
        for key, kind in _TYPES.items()
        for column, label in group.get(key, {}).items()
    ]
    words = dataset.get("words", {})
    columns += [
        {"column_name": column, "verbose_name": label, "type": "String"}
        | {"groupby": True, "filterable": True}
        for column, (label, _) in words.items()
    ]
    sql = dataset.get("sql")
    if words:
        # A table of raw rows cannot show Superset's own calculated columns on ClickHouse.
        made = ", ".join(f"{how} AS {column}" for column, (_, how) in words.items())
        sql = f"SELECT *, {made} FROM " + (f"({sql})" if sql else name)
    metrics = [
        {"metric_name": f"the_{column}", "verbose_name": label, "expression": f"sum(`{column}`)"}
        for column, label in dataset.get("counts", {}).items()
    ]
    # Where filters leave several rows of a statistic, any one number would be wrong.
    metrics += [
        {"metric_name": f"the_{column}", "verbose_name": label}
        | {"expression": f"if(count(*) = 1, max(`{column}`), NULL)"}
        for column, label in dataset.get("numbers", {}).items()
    ]
    return _OURS | {
        "uuid": str(identity("dataset", name)),
        "database_uuid": str(identity("database", "pqmeter")),
        "table_name": name,
        "description": dataset.get("description"),
        "schema": None,
        "main_dttm_col": next(iter(dataset.get("times") or common["times"])),
        "sql": sql,
        "columns": columns,
        "metrics": metrics,
    }


def _charts(page: Asset) -> Iterator[Asset]:
    for rows in (page["rows"], *page.get("tabs", {}).values()):
        for row in rows:
            yield from row["charts"]


def _chart(slug: str, chart: Asset, kind: Asset) -> Asset:
    params = kind | {"adhoc_filters": _where(chart)} | chart["params"]
    return _OURS | {
        "uuid": str(identity("chart", slug, chart["title"])),
        "dataset_uuid": str(identity("dataset", chart["dataset"])),
        "slice_name": chart["title"],
        "viz_type": params["viz_type"],
        "params": params,
    }


def _dashboard(slug: str, page: Asset, shared: Asset) -> Asset:
    filters = shared["filters"]
    numbered = list(enumerate(_charts(page), 1))
    configuration = [
        _filter(name, filters[name], [at for at, c in numbered if name in c.get("ignores", ())])
        for name in page["filters"]
    ]
    return _OURS | {
        "uuid": str(identity("dashboard", slug)),
        "dashboard_title": page["title"],
        "slug": slug,
        "published": True,
        "position": _position(slug, page),
        "metadata": {
            "native_filter_configuration": configuration,
            "refresh_frequency": page.get("refresh_s", 0),
            "cross_filters_enabled": False,
            "color_scheme": "tolMuted",
            "label_colors": page.get("label_colors", {}),
            "filter_bar_orientation": "HORIZONTAL",
        },
    }


def _filter(name: str, given: Asset, excluded: list[int]) -> Asset:
    target = {"datasetUuid": str(identity("dataset", given["dataset"]))}
    return {
        "id": FILTER_PREFIX + name,
        "type": "NATIVE_FILTER",
        "filterType": "filter_select",
        "name": given["title"],
        "targets": [target | {"column": {"name": given["column"]}}],
        "cascadeParentIds": [FILTER_PREFIX + parent for parent in given.get("within", [])],
        "controlValues": {
            "multiSelect": given.get("several", False),
            "enableEmptyFilter": False,
            "defaultToFirstItem": False,
            "creatable": False,
            "sortAscending": True,
        },
        "defaultDataMask": data_mask(given["column"], []),
        "scope": {"rootPath": ["ROOT_ID"], "excluded": excluded},
    } | ({"adhoc_filters": _where(given)} if "where" in given else {})


def _where(given: Asset) -> list[Asset]:
    return [
        {"clause": "WHERE", "expressionType": "SQL", "sqlExpression": condition}
        for condition in given.get("where", [])
    ]


def _position(slug: str, page: Asset) -> Asset:
    def node(name: str, kind: str, parents: list[str], meta: Asset) -> None:
        tree[name] = {"id": name, "type": kind, "parents": parents, "children": [], "meta": meta}
        if parents:
            tree[parents[-1]]["children"].append(name)

    def add_rows(rows: list[Asset], parents: list[str]) -> None:
        for row in rows:
            name = f"ROW-{len(tree)}"
            node(name, "ROW", parents, {"background": "BACKGROUND_TRANSPARENT"})
            for chart in row["charts"]:
                meta = {
                    "chartId": (number := next(numbers)),
                    "uuid": str(identity("chart", slug, chart["title"])),
                    "sliceName": chart["title"],
                    "width": chart.get("width", 12 // len(row["charts"])),
                    "height": row["height"],
                }
                node(f"CHART-{number}", "CHART", [*parents, name], meta)

    tree: Asset = {"DASHBOARD_VERSION_KEY": "v2"}
    numbers = itertools.count(1)
    grid = ["ROOT_ID", "GRID_ID"]
    node("ROOT_ID", "ROOT", [], {})
    node("HEADER_ID", "HEADER", [], {"text": page["title"]})
    node("GRID_ID", "GRID", ["ROOT_ID"], {})
    add_rows(page["rows"], grid)
    if "tabs" in page:
        node("TABS-0", "TABS", grid, {})
        for at, (title, rows) in enumerate(page["tabs"].items()):
            node(f"TAB-{at}", "TAB", [*grid, "TABS-0"], {"text": title})
            add_rows(rows, [*grid, "TABS-0", f"TAB-{at}"])
    return tree
