import pytest

from divrec.files.users import read_users
from divrec_core.errors import InvalidInput

EVENTS = "user,item\n1,007\n"
MUG = {
    "item": "007",
    "title": "Mug, red",
    "categories": ["Home", "Gifts"],
    "available": False,
    "value": 1200.5,
}


@pytest.mark.parametrize(
    "content",
    [
        'item,title,categories,available,value\n007,"Mug, red",Home|Gifts,false,1200.5',
        "ID;Name;Category;In stock;Value\n007;Mug, red;Home | Gifts;No;1.200,50",
        "sku\ttitle\tgenres\tavailable\tvalue\n007\tMug, red\t['Home', 'Gifts']\t0\t1,200.50",
        '{"item":"007","title":"Mug, red","categories":["Home","Gifts"],"available":false,"value":1200.5}',
    ],
)
def test_catalog_files(read, write, content):
    assert read(EVENTS, items=write(content, "items")).catalog == [MUG]


@pytest.mark.parametrize("names", [["Animation", "Children's"], ["Children's", "a', 'b"], ["[REC]", "x"]])
def test_categories_as_a_data_frame_saves_them(read, write, names):
    for cell in (repr(names), "|".join(names)):
        content = 'item,genres\n1,"{}"'.format(cell.replace('"', '""'))
        assert read(EVENTS, items=write(content, "items")).catalog == [{"item": "1", "categories": names}]


def test_an_empty_cell_changes_nothing_and_a_null_clears(read, write):
    assert read(EVENTS, items=write("item,title,available\n1,,yes", "items")).catalog == [
        {"item": "1", "available": True}
    ]
    assert read(EVENTS, items=write('{"item":1,"title":null}', "items")).catalog == [
        {"item": "1", "title": None}
    ]


def test_unusable_entries_are_counted(read, write):
    file = read(EVENTS, items=write("item,available\n1,maybe\n,yes\n2,yes", "items"))
    assert file.catalog == [{"item": "2", "available": True}]
    assert sorted(file.unusable.values()) == [(1, "line 2: 1,maybe"), (1, "line 3: ,yes")]


def test_a_catalog_needs_known_columns(read, write):
    with pytest.raises(InvalidInput, match="Its columns are: ref, label"):
        read(EVENTS, items=write("ref,label\na,b", "items"))


def test_titles_beside_events_are_the_commonest(read):
    file = read("user,item,Description\n1,a,Mug\n2,a,Mug\n3,a,damaged\n4,b,\n,c,Never bought\n")
    assert file.catalog == [{"item": "a", "title": "Mug"}]


def test_the_titles_of_reviews_are_not_taken(read):
    assert read("user,item,title\n1,a,Great\n2,a,Awful\n3,a,So so\n").catalog == []


@pytest.mark.parametrize(
    "content",
    [
        "007\nann lee\n",
        "\ufeff007\r\n\r\nann lee",
        "user_id\n007\nann lee\n",
        "Email;Customer ID\na@b.c;007\nd@e.f;ann lee\n",
        '{"user":"007"}\n{"user":"ann lee"}',
    ],
)
def test_files_of_users(write, content):
    assert read_users(str(write(content))) == ["007", "ann lee"]


def test_users_among_unknown_columns_are_refused(write):
    with pytest.raises(InvalidInput, match="line 1: who,town"):
        read_users(str(write("who,town\n1,Leeds\n")))
