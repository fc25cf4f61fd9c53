import http.client
import json
import math

import pytest

GAME = {"game": "tic_tac_toe"}


def ask(server, body, path="/search", method="POST", **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    body = body if isinstance(body, str) else json.dumps(GAME | body)
    connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
    with connection.getresponse() as response:
        return response.status, json.load(response)


def test_each_simulation_follows_the_scores_shown_and_they_follow_the_formula(server):
    for done in (1, 9, 40, 100):
        _, answer = ask(server, {"moves": [0, 4, 1], "done": done, "c": 0.9})
        last, nodes = answer["last"], answer["nodes"]
        for table, child in zip(last["tables"], last["path"][1:], strict=True):
            total = table["visits"] - (table["node"] == 0)
            scores = {edge["action"]: float(edge["score"]) for edge in table["edges"]}
            assert scores[nodes[child]["action"]] == max(scores.values())
            for edge in (edge for edge in table["edges"] if edge["visits"]):
                expected = edge["q"] + 0.9 * math.sqrt(math.log(total) / edge["visits"])
                assert edge["score"] == pytest.approx(expected, abs=1e-5)
    assert answer["move"] == 2


def test_without_the_sign_flip_the_search_misses_a_threat(server):
    question = {"moves": [0, 4, 1], "budget": 500, "done": 500}
    assert ask(server, question)[1]["move"] == 2
    assert ask(server, question | {"flips_sign": False})[1]["move"] != 2


@pytest.mark.parametrize(
    ("body", "options", "status", "message"),
    [
        ("{", {}, 400, "Invalid JSON"),
        ({"game": "go"}, {}, 400, "tic_tac_toe or connect_four"),
        ({"budget": 10**6}, {}, 400, "budget: Input should be less than or equal to 1000"),
        ({"c": "big"}, {}, 400, "c: Input should be a valid number"),
        ({"moves": [4, 4]}, {}, 400, "break the rules"),
        ({"moves": [10**30]}, {}, 400, "break the rules"),
        ({"done": 101}, {}, 400, "at most the budget"),
        ({"inspect": 5}, {}, 400, "no node 5"),
        ({"model": "learned"}, {}, 400, "learned with network"),
        ("", {"Content-Length": "99999999"}, 400, "at most 16,384"),
        ({}, {"Content-Type": "text/plain"}, 415, "application/json"),
        ("", {"Host": "elsewhere.test"}, 403, "Open the page as"),
        ("", {"path": "/../server.py", "method": "GET"}, 404, "There is only"),
        ("", {"method": "PUT"}, 501, "Unsupported method"),
    ],
)
def test_a_bad_request_is_named_and_the_server_goes_on(server, body, options, status, message):
    code, answer = ask(server, body, **options)
    assert code == status and message in answer["error"]
    assert ask(server, {})[0] == 200


def test_the_command_refuses_another_game_and_a_port_in_use(server, muzero):
    assert server.server_address[0] == "127.0.0.1"
    assert "needs an agent" in muzero("explore", "pretrained:minatar_breakout-muzero", status=2).err
    in_use = "--env", "tic_tac_toe", "--port", server.server_port
    assert "Cannot listen" in muzero("explore", "uct", *in_use, status=2).err
