import pytest

import jointlabel as jl
from jointlabel.tagging import read_predictions

DATA = "id,text,tags\n1,lost my card,card;lost\n2,new pin please,pin\n3,hello there,\n"
SETS = [["card"], ["lost", "pin"], []]


def predictions(tmp_path, text):
    (tmp_path / "data.csv").write_text(DATA)
    (tmp_path / "other.csv").write_text(text)
    return read_predictions(tmp_path / "other.csv", jl.read(tmp_path / "data.csv", "tags"))


@pytest.mark.parametrize(
    "text",
    [
        "id,predicted_labels\n1,card\n2,pin;lost\n3,\n",
        "id,tags\n3,\n1,card\n2,pin|lost\n",
        "text,tags,predicted_labels\nnew pin please,pin,lost;pin\nhello there,,\n"
        "lost my card,card;lost,card\n",
        "pin,card,lost\n0,1,0\n1,0,1\n0,0,0\n",
        "id;probability_pin;probability_lost;probability_card\n2;0,9;0,6;0,1\n1;0,1;0,4;0,7\n3;0;0;0,5\n",
    ],
)
def test_layouts_give_the_same_sets(tmp_path, text):
    assert predictions(tmp_path, text).sets.to_lists() == SETS


def test_probabilities_and_confidence_follow_their_rows_and_labels(tmp_path):
    text = "id,confidence,pin,lost,card\n2,0.5,0.9,0.6,0.1\n1,0.3,0.1,0.4,0.7\n3,1,0,0,0\n"
    found = predictions(tmp_path, text)
    assert found.probabilities.tolist() == [[0.7, 0.4, 0.1], [0.1, 0.6, 0.9], [0, 0, 0]]
    assert found.confidence.tolist() == [0.3, 0.5, 1]


def test_a_tag_that_the_data_lacks_comes_last(tmp_path):
    found = predictions(tmp_path, "id,predicted_labels\n1,atm;card\n2,pin\n3,\n")
    assert found.sets.label_names == ["card", "lost", "pin", "atm"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,predicted_labels\n1,card\n", "1 rows of predictions"),
        ("id,predicted_labels\n7,card\n8,pin\n9,\n", "for other rows"),
        ("text,predicted_labels\nhello,\nlost my card,card\nnew pin please,pin\n", "other rows"),
        ("id,guess\n1,card\n2,pin\n3,\n", "no predictions that can be recognised"),
        ("id,predicted_labels\n1,x\n2,y\n3,\n", "same names"),
        ("card,lost,pin\n0,0,0\n0,2.5,0\n0,0,0\n", "row 3 of the column 'lost'"),
        ("card,lost\n0,0\n0,1\n0,0\n", "no column 'pin'"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        predictions(tmp_path, text)


def test_the_truth_is_not_scored_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="equals the truth"):
        predictions(tmp_path, DATA)


def test_evaluate_scores_a_file(tmp_path):
    predictions(tmp_path, "id,predicted_labels,confidence\n3,,0.9\n2,pin;atm,0.4\n1,card,0.5\n")
    report = jl.evaluate_predictions(tmp_path / "other.csv", jl.read(tmp_path / "data.csv", "tags"))
    assert (report["exact_match"], report["micro_f1"]) == pytest.approx((1 / 3, 2 / 3))
    assert report["labels"]["atm"]["precision"] == 0
