"""Other tools' question files: what is asked, and which replies are right."""

import json

import msgspec
import pytest

from vouchgate.errors import DataError
from vouchgate.tuning.evaluation.grading import graded
from vouchgate.tuning.evaluation.questions import fingerprint, read_questions
from vouchgate.tuning.evaluation.results import Answer, Result

RIVERS = ["Rhine", "Danube", "Elbe"]
LETTERED = "Which?\n\nA. Rhine\nB. Danube\nC. Elbe"
NUMBERS = ["3", "1", "2", "0"]


@pytest.fixture
def read(tmp_path):
    def read(*rows, limit=None):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (path := tmp_path / "questions.txt").write_text("\n".join(lines), "utf-8")
        return read_questions(path, None, limit)

    return read


async def grades(question, first, second):
    fields = {field.name: None for field in msgspec.structs.fields(Result) if field.required}
    answers = {"local": Answer(first, False, ()), "capable": Answer(second, False, ())}
    row = await graded(Result(**fields | answers), question, None, "", None)
    return row.local_correct, row.capable_correct


def said(role, content, **more):
    return {"role": role, "content": content, **more}


async def test_alpaca_asks_the_instruction_and_the_input(read):
    plural, opposite = read(
        {"instruction": "Give the plural of this word.", "input": "goose", "output": "geese"},
        {"instruction": "Give the opposite of this word.", "input": "narrow", "output": "wide"},
    ).questions
    assert plural.text == "Give the plural of this word.\n\ngoose"
    assert await grades(plural, "It is geese.", "gooses") == (True, False)
    assert await grades(opposite, "Wide", "narrow") == (True, False)


async def test_choices_are_asked_and_the_answer_indexes_them(read):
    rows = [
        ("Which of these flows through Vienna?", ["Rhine", "Danube", "Elbe", "Loire"], 1),
        ("Which of these flows through Cairo?", ["Congo", "Niger", "Nile", "Volta"], 2),
    ]
    found = read(*({"question": q, "choices": c, "answer": a} for q, c, a in rows))
    vienna, cairo = found.questions
    assert vienna.text.endswith("Vienna?\n\nA. Rhine\nB. Danube\nC. Elbe\nD. Loire")
    assert await grades(vienna, "B) Danube", "1") == (True, False)
    assert await grades(cairo, "Nile", "A) Congo") == (True, False)
    assert found.warnings[0].startswith("`answer` counts from 0, so 1 is 'B. Danube'")


@pytest.mark.parametrize("rivers", [("Vienna", "Rhine", "Danube"), ("Cairo", "Congo", "Nile")])
async def test_only_the_gold_choice_is_right_and_none_is_shown_twice(read, rivers):
    query = "Which flows through {}?\nA. {}\nB. {}".format(*rivers)
    wrong, right = query.splitlines()[1:]
    (question,) = read({"query": query, "choices": [wrong, right], "gold": 1}).questions
    assert (question.text, question.key) == (query, fingerprint([None, query, 1]))
    assert await grades(question, right, wrong) == (True, False)


async def test_promptfoo_s_expected_is_the_reference(read):
    vienna, cairo, paris = read(
        "question,__expected",
        "Which river flows through Vienna?,Danube",
        "Which river flows through Cairo?,Nile",
        "Which river flows through Paris?,icontains: seine",
    ).questions
    assert await grades(vienna, "The Danube.", "Rhine") == (True, False)
    assert await grades(cairo, "Nile", "Congo") == (True, False)
    assert await grades(paris, "The Seine does.", "Loire") == (True, False)


@pytest.mark.parametrize(
    "row",
    [
        *({"choices": RIVERS, "answer": a} for a in (1, "1", "B", "(b)", "danube", "B. Danube")),
        {"options": RIVERS, "answer": "B", "answer_index": 1},
        {"choices": ["(A)Rhine", "(B)Danube", "(C)Elbe"], "gold": [1]},
        {"choices": {"text": RIVERS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"choices": [{"text": r, "label": r[0]} for r in RIVERS], "answerKey": "D"},
        {"options": dict(zip("ABC", RIVERS, strict=True)), "answer": "B"},
        {"choices": "['Rhine' 'Danube'\n 'Elbe']", "answer": "Option B"},
        {"question": {"stem": "Which?", "choices": RIVERS}, "answerKey": "B"},
        {"question": LETTERED, "answer": "(B)"},
        {"endings": RIVERS, "label": "1"},
        dict(zip("ABC", RIVERS, strict=True), answer="B"),
        "question,choices,answer\nWhich?,\"['Rhine', 'Danube', 'Elbe']\",1",
        "Question,Option A,Option B,Option C,Correct\nWhich?,Rhine,Danube,Elbe,b",
    ],
)
def test_choices_read_the_same_however_they_are_written(read, row):
    found = read(row if isinstance(row, str) else {"question": "Which?"} | row)
    assert [(q.text, q.references) for q in found.questions] == [(LETTERED, ("B. Danube",))]
    assert found.unread_columns == []


@pytest.mark.parametrize(("other", "right"), [("6", "A. 3"), ("0", "D. 0")])
def test_the_whole_file_says_whether_a_number_is_a_text_or_an_index(read, other, right):
    rows = [(NUMBERS, "3"), (["5", "6"], other)]
    found = read(*({"question": "?", "choices": c, "answer": a} for c, a in rows), limit=1)
    assert found.questions[0].references == (right,)


@pytest.mark.parametrize(
    ("row", "text", "reference"),
    [
        ({"instruction": "Go.", "input": "", "output": "x", "text": "Go. x"}, "Go.", "x"),
        ({"instruction": "Who?", "context": "Al ran.", "response": "Al"}, "Who?\n\nAl ran.", "Al"),
        ({"question": "Add.", "input": "1 2", "answer": 3}, "Add.\n\n1 2", "3"),
        ({"question": "1+2?", "a": 1, "b": 2, "answer": 3}, "1+2?", "3"),
        ({"context": "Al.", "question": "Who?", "answers": {"text": ["Al"]}}, "Al.\n\nWho?", "Al"),
        ({"ctx": "He", "choices": ["is", "am"], "label": 0}, "He\n\nA. is\nB. am", "A. is"),
        ({"inputs": {"question": "1+2?"}, "outputs": {"answer": 3}}, "1+2?", "3"),
        ({"userPrompt": "1+2?", "expectedOutput": 3}, "1+2?", "3"),
        ({"question": "1+2?", "answer": 4, "ground_truth": 3}, "1+2?", "3"),
        ({"input": "Who?", "retrieval_context": ["Al."], "target": "Al"}, "Al.\n\nWho?", "Al"),
        ({"question": "Who?", "answers": "{'text': array(['Al'], dtype=object)}"}, "Who?", "Al"),
        ('Question | Answer\n-|-\n"a" \\| b<br>c | 3\n\nMore?', '"a" | b\nc', "3"),
        ({"problem": "1+2?", "solution": r"So $\boxed{3}$."}, "1+2?", "3"),
        ({"input": [said("system", "1+2?")], "ideal": ["3"]}, "1+2?", "3"),
        ({"item": {"input": "1+2?", "ideal": "3"}}, "1+2?", "3"),
        ({"messages": [said("user", [{"text": "1+2?"}]), said("assistant", "3")]}, "1+2?", "3"),
        ("input,n,__prefix,__expected\n1+{{n}}?,2,Add.,3", "Add.\n1+2?", "3"),
        ('```\nquestion,answer\n"Run:\n```\n1\n```",1\n```', "Run:\n```\n1\n```", "1"),
    ],
)
def test_every_part_of_the_question_is_asked(read, row, text, reference):
    assert [(q.text, q.references) for q in read(row).questions] == [(text, (reference,))]


async def test_an_answer_from_the_passage_may_stand_in_a_sentence(read):
    asked = [{"question": "Who built it?", "answers": [{"text": "Al", "answer_start": 0}]}]
    squad = {"data": [{"paragraphs": [{"context": "Al built it for Bo.", "qas": asked}]}]}
    (question,) = read(json.dumps(squad, indent=1)).questions
    assert question.text == "Al built it for Bo.\n\nWho built it?"
    assert await grades(question, "It was Al who did.", "It was Bo.") == (True, False)


def test_a_limit_does_not_hide_that_answers_count_from_one(read):
    with pytest.raises(DataError, match=r"row 2: .*count from 0"):
        read(*({"question": "?", "choices": RIVERS, "answer": n} for n in (1, 3)), limit=1)


def test_a_column_that_may_hold_the_task_is_pointed_out(read):
    (warning,) = read({"#": 1, "question": "What is printed?", "code": "print(1)"}).warnings
    assert "`code` looks like part" in warning


def test_earlier_turns_are_kept_and_tell_questions_apart(read):
    shots = [said("system", "a", name="example_user"), said("assistant", "b")]
    chat, alpaca, alone = read(
        {"input": [said("system", "Be brief."), *shots, said("user", "c")]},
        {"system": "Be brief.", "history": [["a", "b"]], "instruction": "c"},
        {"system": "Be brief.", "question": "c"},
    ).questions
    assert chat.history == alpaca.history == (("user", "a"), ("assistant", "b"))
    assert (chat.system, alone.key) == ("Be brief.", fingerprint(["Be brief.", "c", 1]))


@pytest.mark.parametrize(
    ("cells", "right", "wrong"),
    [
        ("equals: Nile,", "<think>Hm.</think>Nile", "The Nile"),
        ("contains:Nile,not-icontains: congo", "The Nile", "Nile or Congo"),
        ('"contains-any: Nile, Nil",', "Der Nil", "nile"),
        ('"icontains-all: blue,white",', "White and Blue", "Blue"),
        (r"regex: ^\d+ km$,starts-with: 6", "6650 km", "7 km"),
        ("is-json,", '{"a": 1}', 'So {"a": 1}'),
        ("contains-json,", 'So {"a": 1}', "{a}"),
        ("python,", "Python", "Ruby"),
    ],
)
async def test_promptfoo_s_assertions_must_all_hold(read, cells, right, wrong):
    (question,) = read("question,__expected1,__expected2", f"Which?,{cells}").questions
    assert await grades(question, right, wrong) == (True, False)


async def test_promptfoo_s_json_and_its_other_variables(read):
    checks = [{"type": "contains-any", "value": ["a, b", "c"]}]
    found = read({"vars": {"question": "Which?", "language": "French"}, "assert": checks})
    assert await grades(found.questions[0], "a, b", "b") == (True, False)
    assert "`language` looks like part" in found.warnings[0]


def test_a_point_that_may_mark_thousands_is_pointed_out(read):
    assert "write 1234" in read("Frage;Antwort", "Wie viele sind es?;1.234").warnings[0]
    assert read("question,answer", "How long?,1.234").warnings == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"choices": RIVERS, "answer": 3}, "not one of its choices.*count from 0"),
        ({"choices": RIVERS, "gold": [0, 1]}, "not one of its choices"),
        ({"choices": NUMBERS, "answer": "3"}, "'A. 3' by its text or 'D. 0' by its index"),
        ({"option1": "x", "option2": "y", "answer": 1}, "by its label or .* by its index"),
        ({"choices": "Rhine, Elbe", "answer": 0}, "`choices` is not a list"),
        ({"choices": ["Rhine"], "answer": 0}, "choices cannot be read"),
        ({"right_answer": "x"}, "`right_answer` looks like one"),
        ({"__expected": "javascript: true"}, "`javascript` cannot be run"),
        ({"__expected": "latency(1000)"}, "`latency` cannot be run"),
        ({"__expected": "regex: ("}, "Python's syntax"),
        ({"__expected1": "x", "__expected2": "llm-rubric: kind"}, "only assertion"),
        ({"question": [said("user", [{"type": "image_url"}])]}, "no images"),
    ],
)
def test_what_is_ambiguous_or_cannot_be_graded_stops_the_run(read, row, message):
    with pytest.raises(DataError, match=f"row 1: .*{message}"):
        read({"question": "Which?"} | row)
