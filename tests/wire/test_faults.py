import json

import pytest

from vouchgate.errors import Fault
from vouchgate.wire.faults import read_error


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "x", "type": "exceed_context_size_error"}},
        {"error": {"message": "request (6022 tokens) exceeds the available context size (2048"}},
        {"error": {"message": "x", "code": "context_length_exceeded"}},
        {"error": {"message": "This model's maximum context length is 4096 tokens."}},
        {"error": {"message": "The decoder prompt is longer than the maximum model length of 8"}},
        {"type": "error", "error": {"message": "prompt is too long: 201000 tokens > 200000"}},
        {
            "object": "error",
            "message": "The input (9 tokens) is longer than the model's context length",
        },
        {"message": "Input length (9 tokens) exceeds the maximum allowed length (8 tokens)."},
        {"error": "the input length exceeds the context length"},
        {"error": "The model is loaded with context length of only 4096 tokens"},
        {"error": "prompt too long; exceeded max context length by 9 tokens"},
        {"error": {"message": "Your request exceeded model token limit: 262144"}},
        {"error": {"message": "tokens in request more than max tokens allowed"}},
        {"error": {"message": "Prompt exceeds max length"}},
        {"error": {"message": "This model's maximum prompt length is 131072 but the request"}},
        {"error": {"message": "Please reduce the length of the messages or completion."}},
        {"error": {"message": "invalid params, context window exceeds limit"}},
        {"error": {"message": "prompt token count of 9 exceeds the limit of 8"}},
        {"error": {"message": "Range of input length should be [1, 30720]"}},
        {"message": "Input is too long for requested model."},
        {"message": "Input exceeds the max input token limit"},
        {"message": "total tokens exceeds the model's max of 4096"},
        {"error": "`inputs` tokens + `max_new_tokens` must be <= 4096"},
        {"error": "`inputs` must have less than 4096 tokens. Given: 5000"},
        {"message": "total number of tokens in the prompt cannot exceed 4081"},
        {"message": "Input tokens exceed the configured limit of 272000 tokens."},
        {"message": "The prompt (total length 5000) is too long to fit into the model"},
        {"message": "Request body too large for this model. Max size: 8000 tokens."},
        {"message": "The prompt length (5000.0) should not exceed max_num_tokens (4096)"},
        {"detail": "Prompt length 40000 is greater than max_seq_len 32000"},
        {"message": "Too many input tokens. Max input tokens: 8192"},
        {"error": "Input length 9 exceeds the maximum allowed input length of 8 tokens."},
        {"error": "Prompt has 9 tokens, but the configured context size is 8 tokens"},
        {"msg": "Length is longer than the specified maximum sequence length"},
    ],
)
def test_fault_2_each_servers_overflow(body):
    assert read_error(json.dumps(body).encode(), 400).fault is Fault.OVERFLOW


@pytest.mark.parametrize(
    "message",
    [
        "Invalid 'messages[1].tool_calls[0].id': string too long. Expected maximum length 40.",
        "tools.0.name exceeds the maximum allowed length (64 characters)",
    ],
)
def test_fault_2_another_thing_that_is_too_long(message):
    error = read_error(json.dumps({"error": {"message": message}}).encode(), 400)
    assert (error.fault, str(error)) == (Fault.REFUSED, message)


def test_a_bad_key_may_come_with_a_400():
    body = json.dumps([{"error": {"message": "API key not valid. Please pass a valid API key."}}])
    error = read_error(body.encode(), 400)
    assert (error.fault, error.client_status) == (Fault.AUTH, 400)
