import gzip

import pytest

from vouchgate.errors import DataError
from vouchgate.tuning.user_table import read_rows

PLAIN = "name,score,is_right\na,0.85,true\nb,,false\n"
JSONL = '{"name":"a","score":0.85,"is_right":true}\n{"name":"b","is_right":false}\n'


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rows = read_rows(path, ["score", ("is_right", "right")])
    return [(row.text("name"), row.share("score"), row.flag("is_right")) for row in rows]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",,\n"),
        "sep=;\nName;SCORE; Is Right \na;0,85;TRUE\n;;\n\nb;#N/A;No\n",
        'Score,,\n"Exported, today",,\n\n' + PLAIN,
        ',name,score,is-right\n0,a,"0,85",1.0\n1,b,NaN,0.0',
        "name,is_right,score\na,yes,85 %\n\ufeffname,is_right,score\nb,0\n",
        JSONL,
        "[\n" + JSONL.replace("}\n{", "},\n{") + "]\n",
        f"```csv\n{PLAIN}```\n",
        f"{PLAIN}```",
        f"Here it is:\n\n~~~\n{PLAIN}~~~\n\nWant more, or fewer?",
        f"Here it is:\r\n```jsonl\r\n{JSONL}```\r\nEnjoy.",
        "| name | score | is_right |\n|---|:-:|---|\n| a | 0.85 | true |\n| b | | false |",
        "| **Name** | `score` | isRight |\n|-|-|-|\n| a | 0.85 | true |\n| b | | false |\nMore?",
        '{\n"version": 1,\n"data": [' + JSONL.replace("}\n{", "},\n{") + "]}",
        "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n"),
        '{"Name":"a","Score":"8.5E-1","Is Right":1}\n{"name":"b","score":NaN,"is_right":"no"}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    expected = [("a", 0.85, True), ("b", None, False)]
    assert read(tmp_path, content) == expected
    assert read(tmp_path, gzip.compress(content.encode()), "table.gz") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "c,85,true", 'row 4: `score` is "85". It must be a number from 0 to 1'),
        (PLAIN + "c,inf,true", "row 4: `score`"),
        (PLAIN + '"c\nd",1,true\ne,1,maybe', 'row 6: `is_right` is "maybe"'),
        ("Title\n\n" + PLAIN + "c,1,", "row 6: `is_right` is empty"),
        (PLAIN + "c,0,5,true", "row 4: has more cells than the header"),
        (PLAIN + '"c,1,true\nd,1,true', "row 4: has a stray quote"),
        (PLAIN.replace("score", "scroe"), "row 1: the header has no `score`. .* name, scroe"),
        (PLAIN.replace("name", "Score"), "row 1: has two columns named `score`"),
        ((PLAIN + "é,1,true").encode("cp1252"), "row 4: is not UTF-8"),
        (PLAIN.encode("utf-16"), "row 1: is not UTF-8"),
        (PLAIN.encode("utf-16-le"), "row 1: is not UTF-8"),
        (JSONL + '{"score": 0.', "row 3: is not valid JSON"),
        (JSONL + "[1]", "row 3: is not a JSON object"),
        (JSONL + '{"score": true}', "row 3: `score` is true"),
        (JSONL + '{"is_right": 0.5}', "row 3: `is_right` is 0.5"),
        (JSONL + '{"name": []}', "row 3: `name` is .*text"),
        (JSONL.replace("score", "mark"), "no row has `score`"),
        ('[{"score": 1, "is_right": 1},\n{"score": }]', "row 2: is not valid JSON"),
        ('[{"score": 1, "is_right": 1},\n2]', "row 2: is not a JSON object"),
        (
            '[{"score": 1, "is_right": 1}]\n[{"score": 1, "is_right": 1}]',
            "row 1: has more after the array",
        ),
        (f"```\n{PLAIN}```\nc,1,true", "row 6: is outside the code fence"),
        ('{\n"score": 1,\n"is_right": }', "row 3: is not valid JSON"),
        ("|score|is_right|\n|-|-|\n|1|1|1|", "row 3: has other cells than the header"),
        ("|score|is_right|\n|-|-|\n\n|is_right|score|\n|-|-|", "row 4: starts a table"),
        ("score,is_right\n", "has no rows"),
        ("", "has no rows"),
    ],
)
def test_an_error_names_the_file_the_row_and_the_cause(tmp_path, content, message):
    with pytest.raises(DataError, match=f"table.csv[,:] {message}"):
        read(tmp_path, content)


def test_a_file_that_cannot_be_opened_says_why(tmp_path):
    with pytest.raises(DataError, match="not a whole gzip file"):
        read(tmp_path, gzip.compress(PLAIN.encode())[:-9], "table.csv.gz")
    with pytest.raises(DataError, match="No such file"):
        list(read_rows(tmp_path / "absent.csv", []))


def test_one_column_keeps_its_commas_and_its_lines(tmp_path):
    (tmp_path / "q.csv").write_text('Question\nIs 1,000 big; or small?\n"Two\nlines"\nLast\n')
    rows = [(row.line, row.text("question")) for row in read_rows(tmp_path / "q.csv", ["question"])]
    assert rows == [(2, "Is 1,000 big; or small?"), (3, "Two\nlines"), (5, "Last")]
