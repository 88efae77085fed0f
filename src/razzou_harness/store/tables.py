"""The tables of the current format. A change here needs a migration."""

from sqlmodel import Field, SQLModel


class EventRow(SQLModel, table=True):
    __tablename__ = "events"
    seq: int = Field(primary_key=True)
    ts: str
    type: str
    body: str


class ReceiptRow(SQLModel, table=True):
    __tablename__ = "receipts"
    seq: int = Field(primary_key=True)
    feature: str = Field(index=True)
    commit_id: str = Field(index=True)
    body: str  # a copy of its event's, which releases up to 0.11.0 read


class ViewRow(SQLModel, table=True):
    """Derived from the events, and disposable: the `status` and the `snapshot`."""

    __tablename__ = "views"
    name: str = Field(primary_key=True)
    version: str
    seq: int
    body: str
