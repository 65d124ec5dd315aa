"""API keys. They are random and long, so a plain hash is enough to store."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import insert, select, update

from ridgeprobe.base.fields import Name, explain
from ridgeprobe.errors import InvalidInput
from ridgeprobe_store.database import Database
from ridgeprobe_store.errors import NotFound
from ridgeprobe_store.tables import keys
from ridgeprobe_store.views import moment

# Who owns what is made without a key. A key made for this name opens those jobs.
LOCAL_OWNER = "local"


@dataclass(frozen=True)
class Key:
    id: str
    owner: str
    created_at: datetime
    revoked: bool


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(database: Database, owner: str) -> tuple[str, str]:
    """Return the key's id and its secret, which cannot be shown again."""
    try:
        TypeAdapter(Name).validate_python(owner)
    except ValidationError as error:
        raise InvalidInput(f"owner: {explain(error.errors())}") from None
    id_ = secrets.token_hex(4)
    secret = f"rp_{id_}_{secrets.token_hex(24)}"
    row = {"id": id_, "digest": _digest(secret), "owner": owner, "revoked": False}
    with database.write() as connection:
        connection.execute(insert(keys).values(**row, created_at=database.now))
    return id_, secret


def listing(database: Database) -> list[Key]:
    with database.read() as connection:
        rows = connection.execute(select(keys).order_by(keys.c.created_at))
        return [Key(row.id, row.owner, moment(row.created_at), row.revoked) for row in rows]


def revoke(database: Database, id_: str) -> None:
    with database.write() as connection:
        if not connection.execute(update(keys).filter_by(id=id_).values(revoked=True)).rowcount:
            raise NotFound(f"there is no key {id_[:11]!r}: take its id from `ridgeprobe keys list`")


def owner_of(database: Database, secret: str) -> str | None:
    query = select(keys.c.owner).filter_by(digest=_digest(secret), revoked=False)
    with database.read() as connection:
        return connection.execute(query).scalar()
