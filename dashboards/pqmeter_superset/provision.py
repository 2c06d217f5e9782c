"""Brings Superset's own database up to date: its schema, its roles, the admin and our assets."""

import contextlib
import logging
import sqlite3
import sys
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import flask_migrate
import yaml
from flask import Flask, g
from sqlalchemy import event
from sqlalchemy.engine import Engine
from sqlalchemy.exc import SAWarning
from superset import appbuilder, db, security_manager
from superset.app import create_app

from pqmeter_superset.assets import assets
from pqmeter_superset.filters import complete_filters, open_with_last_choice, remember_choice
from pqmeter_superset.home import ADMIN, password_file
from pqmeter_superset.ownership import keep_additions, keeping_added_charts, refuse_changes
from pqmeter_superset.replies import complete_dashboard, complete_table


def provisioned_app(home: Path, uri: str) -> Flask:
    """Safe to run again. It replaces our assets, by their UUIDs, and touches no others."""
    app = create_app()
    with app.app_context():
        initialised = home / "initialised"
        wanted = version("apache-superset")
        if not (initialised.exists() and initialised.read_text() == wanted and _has_users()):
            print("setting up Superset's database, which takes up to a minute", file=sys.stderr)
            _initialise(home)
            initialised.write_text(wanted)
        _import_assets(uri)
        _load_sql_dialect()
        _keep_aliases_apart()
        # The workers are forked, and must not share this process's connections.
        db.session.remove()
        db.engine.dispose()
    app.before_request(refuse_changes)
    app.before_request(complete_filters)
    app.before_request(open_with_last_choice)
    app.after_request(complete_dashboard)
    app.after_request(complete_table)
    app.after_request(remember_choice)
    return app


def _has_users() -> bool:
    return bool(db.inspect(db.engine).has_table("dashboards") and security_manager.count_users())


def _initialise(home: Path) -> None:
    with _quiet(home / "setup.log"):
        flask_migrate.upgrade()
        appbuilder.add_permissions(update_perms=True)
        security_manager.sync_role_definitions()
        if not security_manager.find_user(ADMIN):
            security_manager.add_user(
                username=ADMIN,
                first_name="pqmeter",
                last_name="admin",
                email="admin@localhost",
                role=security_manager.find_role("Admin"),
                password=password_file(home).read_text().strip(),
            )
        db.session.commit()


def _import_assets(uri: str) -> None:
    # This import needs the application to exist.
    from superset.commands.importers.v1.assets import ImportAssetsCommand

    g.user = security_manager.find_user(ADMIN)
    if g.user is None:
        sys.exit(f"Superset has no user {ADMIN}, who owns the dashboards; restore that user")
    files = assets(uri)
    keep_additions(files)
    contents = {name: yaml.safe_dump(asset) for name, asset in files.items()}
    # The warnings are about Superset's own importer.
    with warnings.catch_warnings(action="ignore", category=SAWarning), keeping_added_charts():
        ImportAssetsCommand(contents).run()


def _load_sql_dialect() -> None:
    """It loads on first use, and of two threads that race to that, one can misread its SQL."""
    from superset.sql.parse import SQLScript

    SQLScript("SELECT `p` FROM `result_percentiles`", engine="clickhousedb").format()


def _keep_aliases_apart() -> None:
    """In ClickHouse an alias hides the column of its name. A chart's time range would then test
    the time after it was rounded to the hour or the day, and give wrong totals.
    """
    from superset.db_engine_specs.clickhouse import ClickHouseBaseEngineSpec

    ClickHouseBaseEngineSpec._mutate_label = staticmethod(lambda label: f"{label}__shown")


@contextlib.contextmanager
def _quiet(log: Path) -> Iterator[None]:
    """Hundreds of migrations print as they go, and would each wait for the disk."""

    def unsynced(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "connect", unsynced)
    logging.disable(logging.WARNING)
    try:
        with log.open("w") as file, contextlib.redirect_stdout(file):
            yield
    finally:
        logging.disable(logging.NOTSET)
        event.remove(Engine, "connect", unsynced)
