"""The names that columns go by. Of several in one row, the first here counts."""

import re

QUESTION = (
    *("question", "prompt", "problem", "query", "input", "text", "questions"),
    *("user_input", "inputs", "messages", "conversations"),
    *("user_prompt", "question_text", "question_stem", "ctx"),
    *("frage", "pregunta", "pergunta", "domanda", "вопрос", "问题", "質問"),
)
INSTRUCTION = ("instruction", "instructions")
CONTEXT = (
    *("context", "contexts", "passage", "paragraph", "article", "document", "story"),
    *("retrieval_context", "retrieved_contexts"),
)
SYSTEM = ("system", "system_prompt", "system_message")
ANSWERS = (
    # Beside these, `answer` is some model's own, and `answers` are the choices.
    *("correct_answer", "expected_answer", "ground_truth"),
    *("answers", "answer", "reference", "references", "reference_answer", "expected"),
    *("expected_output", "target"),
    *("ideal", "gold", "gold_answer", "final_answer", "answerkey", "answer_key", "correct_label"),
    *("antwort", "réponse", "respuesta", "resposta", "risposta", "ответ", "答案", "回答"),
    # These are some model's own answer in a file that has any of the above.
    *("output", "response", "completion", "solution"),
)
CHOICES = ("choices", "options", "answer_choices", "endings")
CHOICE_INDEX = ("gold", "answer_index", "answer_idx", "gold_index", "correct_index")
RIGHT_CHOICE = (*CHOICE_INDEX, *ANSWERS, "label", "correct", "correct_option", "correct_choice")
TESTS = ("tests", "test", "test_list")
SETUP = ("test_imports", "test_setup_code")
ID = ("id", "task_id")
KNOWN = {
    *(*QUESTION, *INSTRUCTION, *CONTEXT, *SYSTEM, *ANSWERS, *CHOICES, *TESTS, *SETUP, *ID),
    *("entry_point", "_expected", "_expected1"),
}


def _naming(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[\W_])(?:{words})s?(?:$|[\W\d_])")


_ANSWER = _naming("answer|expected|correct|gold|golden|truth|ideal|solution|reference|target")
_PART = _naming(
    "question|prompt|problem|query|input|text|instruction|context|passage|document|table|image"
    "|choice|option|distractor|hint|premise|hypothesis|sentence|history|message|system"
    "|output|response|completion|label|rubric|criteria|assert|test"
    "|^[a-z]$|body|content|code|snippet|schema|scenario|prefix|suffix|example|alias(?:es)?|op[a-d]"
)
_ABOUT = re.compile(r"_(?:id|type|url|count|length|tokens|format|source|notes?|model|date|time)$")


def looks_like_answer(name: str) -> bool:
    return bool(_ANSWER.search(name)) and not _ABOUT.search(name)


def looks_like_part(name: str) -> bool:
    """Whether the name suggests a part of the question or of the answer."""
    is_named = name in KNOWN - {*ID} or bool(_PART.search(name))
    return looks_like_answer(name) or (is_named and not _ABOUT.search(name))
