import json

import pytest

from vouchgate.errors import DataError
from vouchgate.tuning.evaluation.questions import read_questions

TESTS = ["assert double(2) == 4", "assert double(3) == 6"]


@pytest.fixture
def read(tmp_path):
    def read(content, grade=None):
        path = tmp_path / "questions.txt"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_questions(path, grade).questions

    return read


@pytest.mark.parametrize(
    ("answer", "method", "references"),
    [
        (0, "number", ("0",)),
        ("$1,200", "number", ("$1,200",)),
        ("3 + 4 is 7.\n#### 7", "number", ("7",)),
        (["Luna", "Earth"], "contains", ("Luna",)),
        ("['Luna', 'the satellite']", "contains", ("Luna", "the satellite")),
        ("Earth", "exact", ("Earth",)),
        ("B", "exact", ("B",)),
        (False, "exact", ("false",)),
        ("It is " + "very " * 8 + "far.", "model", ("It is " + "very " * 8 + "far.",)),
        *((day, "model", (day,)) for day in ("1969-07-20", "20.7.69", "July 20, 1969")),
        *((formula, "model", (formula,)) for formula in ("x+1", "O(n)", r"2\sqrt{3}")),
        *((word, "exact", (word,)) for word in ("ja", "正确")),
        ("['Luna' 'Selene']", "contains", ("Luna", "Selene")),
        (" ", "agreement", ()),
        ([], "agreement", ()),
    ],
)
def test_the_reference_chooses_the_grading(read, answer, method, references):
    (question,) = read({"question": "What circles the Earth?", "answer": answer})
    assert (question.method, question.references) == (method, references)


@pytest.mark.parametrize(
    "text",
    [
        'question,answer\n"Two lines,\nand a comma?",12\n',
        '\ufeffQuestion;Answer\r\n"Two lines,\r\nand a comma?";12\r\n;\r\n',
        'My quiz\n\nExpected Answer\t PROMPT \n12\t"Two lines,\nand a comma?"',
    ],
)
def test_a_table_is_the_same_however_it_is_saved(read, text):
    assert read(text) == read({"question": "Two lines,\nand a comma?", "answers": [12]})


def test_a_list_with_one_column_keeps_its_commas(read):
    assert [one.text for one in read("question\nWell, why?\nA; or B?\n")] == [
        "Well, why?",
        "A; or B?",
    ]


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("Questions\n\nQuestion\nWhy?\n{}\n", "How?"),
        ("Question\nprompt,answer\nWhy?,1\n{},2\n", "How?"),
        ("Questions, March\nquestion,topic\nWhy?,a\n{},b\n", "How?"),
        ("question\nWhy?\n{}\n", "Compare int, text, and blob"),
        ("question;answer\nWhy?;1\n{};3\n", "Count: int, text, blob"),
        ('input,target\nWhy?,1\n"{}",3\n', "Fill in:\n| ID | Question | Answer |\n| 1 | 1+2 | |"),
    ],
)
def test_neither_a_title_nor_a_question_is_taken_for_the_header(read, text, second):
    assert [one.text for one in read(text.format(second))] == ["Why?", second]


def test_a_column_that_another_hides_is_named_as_unused(tmp_path):
    path = tmp_path / "questions.csv"
    path.write_text("question,text,prompt,answer,topic\nAdd these.,1 2,,3,sums\n")
    read = read_questions(path, None)
    assert read.unread_columns == ["text", "topic"]
    assert [warning[:24] for warning in read.warnings] == ["row 2: `text` looks like"]


def test_a_repeated_question_is_asked_again(read):
    assert len({one.key for one in read("id,question\n1,Why?\n1,Why?\n")}) == 2


@pytest.mark.parametrize("tests", [TESTS, "\n".join(TESTS), json.dumps(TESTS)])
def test_a_coding_task_shows_its_first_assert_and_is_graded_by_all(read, tests):
    (task,) = read({"prompt": "Double it.", "tests": tests})
    assert (task.text.splitlines()[-1], TESTS[1] in task.text) == (TESTS[0], False)
    assert (task.method, task.references) == ("tests", ("\n".join(TESTS),))


def test_a_prompt_with_a_check_of_its_own_is_sent_as_it_is(read):
    prompt = "Write double.\n>>> double(5)\n10"
    assert read({"prompt": prompt, "tests": TESTS})[0].text == prompt


@pytest.mark.parametrize(
    ("content", "grade", "message"),
    [
        ("title,answer\nWhy?,1", None, "the header has no `question`"),
        ("question,answer\nWhy?,1\n,2", None, "row 3: has no `question`"),
        ("question,answer\nWhy, then?,1", None, "row 2: has more cells than the header"),
        ("question,answer\nWhy?,#N/A", None, "row 2: `answer` is #N/A"),
        ("question,answer\nWhy?,", "exact", "row 2: has no `answer`"),
        ("question,answer\nWhy?,So.", "number", "row 2: the answer 'So.' is not a number"),
        ({"question": "Why?", "answer": {"value": 1}}, None, "row 1: `answer` is .* must be text"),
        ({"prompt": "Go.", "tests": "expect(f(1)).toBe(2);"}, None, "as Python asserts"),
        ({"prompt": "Go.", "tests": [TESTS[0], "assert f(1) =="]}, None, "as Python asserts"),
        ({"prompt": "Go.", "tests": ["import numpy.linalg", *TESTS]}, None, "They import numpy,"),
        ({"prompt": "Go.", "tests": [f"assert f('{'x' * 999}')"] * 70}, None, "under 64,000"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(read, content, grade, message):
    with pytest.raises(DataError, match=message):
        read(content, grade)
