import json

import pytest

from divrec_core.errors import InvalidInput
from divrec_core.settings import TypeRules


@pytest.mark.parametrize(
    ("header", "user", "item"),
    [
        ("userId,movieId,x,y", "userId", "movieId"),
        ("InvoiceNo,StockCode,Customer ID,Country", "Customer ID", "StockCode"),
        ("session_id,PRODUCT_ID,user_id,product", "user_id", "PRODUCT_ID"),
        ("reviewerID,asin,x,y", "reviewerID", "asin"),
        ("user_id:token,item_id:token,x,y", "user_id:token", "item_id:token"),
    ],
)
def test_usual_names(read, header, user, item):
    file = read(f"{header}\na,b,c,d\n")
    cells = dict(zip(header.split(","), "abcd", strict=True))
    assert file.events == [{"user": cells[user], "item": cells[item]}]
    assert f"user = {user}, item = {item}" in file.notes


@pytest.mark.parametrize(
    ("content", "message", "fields"),
    [
        ("user_id,customer_id,item\na,x,b", "'user_id' or 'customer_id'.*--user-field", {"user": "USER_ID"}),
        ("user,user,item\na,x,b", "--user-field", {"user": "user"}),
        ("who,what\na,b", "--user-field. Its columns are: who, what", {"user": "who", "item": "what"}),
        ("a,b", "--user-field", {"user": "1", "item": "2"}),
        ("a,b,1,2", "column 3 or 4 could be the rating", {"rating": ""}),
    ],
)
def test_what_is_unclear_is_asked_for(read, content, message, fields):
    with pytest.raises(InvalidInput, match=message):
        read(content)
    assert read(content, fields=fields).events == [{"user": "a", "item": "b"}]


def test_an_option_must_name_a_column(read):
    with pytest.raises(InvalidInput, match="no column 'stars'"):
        read("user,item\na,b", fields={"rating": "stars"})


def test_json_paths_and_fields_that_appear_late(read):
    lines = [{"by": {"key": i}, "on": {"sku": "a"}} for i in range(3000)]
    lines[-1] |= {"rating": 2, "meta": {"kind": "buy"}}
    fields = {"user": "by.key", "item": "on.sku", "type": "meta.kind"}
    events = read("\n".join(map(json.dumps, lines)), fields=fields).events
    assert len(events) == 3000
    assert events[-1] == {"user": "2999", "item": "a", "rating": 2, "type": "buy"}


def test_json_events_read_as_on_a_topic(read):
    event = {"user": "a", "account_id": 1, "item": "b", "product_id": 2, "type": "buy", "action": "x"}
    assert read(json.dumps(event)).events == [{"user": "a", "item": "b", "type": "buy"}]


def test_an_op_of_another_shape_is_ignored_as_on_a_topic(read):
    lines = [json.dumps({"op": op, "after": {"who": 1, "what": op}}) for op in ("c", "retract")]
    assert read("\n".join(lines), fields={"user": "after.who", "item": "after.what"}).events == [
        {"user": "1", "item": "c"},
        {"op": "retract", "user": "1", "item": "retract"},
    ]


def test_types_are_weighed_and_listed(read):
    rules = TypeRules.parse("buy=4,return=retract,*=skip")
    file = read("user,item,event\n1,a,buy\n1,b,Buy\n1,a,return\n", types=rules)
    assert file.events == [
        {"user": "1", "item": "a", "type": "buy", "type_weight": 4},
        {"op": "retract", "user": "1", "item": "a"},
    ]
    assert "Buy 1 (skip)" in file.notes


SHOP = """Invoice,Customer ID,sku,Quantity,Date,Country
1,1,007,10,14/03/2020,UK
C2,2,7,-1,02/04/2020,UK
3,3,8,9,01/01/2021,FR
"""


@pytest.mark.parametrize(
    ("where", "users"),
    [
        ("Quantity > 0", "13"),
        ("quantity > 9 OR country = 'FR'", "13"),
        ("Invoice NOT LIKE 'C%' AND \"Customer ID\" <> 3", "1"),
        ("Date >= '2020-04-01'", "23"),
        ("sku = '7'", "2"),
    ],
)
def test_where(read, where, users):
    assert "".join(event["user"] for event in read(SHOP, where=where).events) == users


@pytest.mark.parametrize(
    ("where", "message"),
    [("Qty > 0", "columns are Invoice, "), ("Quantity >", "--where"), ("Quantity > 99", "no row passes")],
)
def test_a_wrong_where_is_explained(read, where, message):
    with pytest.raises(InvalidInput, match=message):
        read(SHOP, where=where)


def test_where_reads_no_other_file(read, write):
    other = write("x\n1\n", "other.csv")
    with pytest.raises(InvalidInput, match="Permission"):
        read(SHOP, where=f"Quantity > (SELECT x FROM '{other}')")
