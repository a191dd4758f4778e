from pathlib import Path


def test_separate_runs_merge_into_what_one_run_gives(shell):
    shell("score data.h5ad KEYS --embed before=X_emb --metric bras --out a.json")
    shell("score data.h5ad KEYS --embed after=X_mixed --metric bras --out b.json")
    joint = shell("score data.h5ad KEYS --embed before=X_emb --embed after=X_mixed --metric bras --out joint.json")
    assert shell("merge a.json b.json --out merged.json") == joint
    assert Path("merged.json").read_text() == Path("joint.json").read_text()


def test_two_embeddings_under_one_name_are_refused(shell, refusal):
    shell("score data.h5ad KEYS --embed X_emb --metric bras --out a.json")
    shell("score data.h5ad KEYS --embed X_emb=X_mixed --metric bras --out b.json")
    assert "disagree on bras of 'X_emb'" in refusal("merge a.json b.json --out merged.csv")
    assert "would write over the input" in refusal("merge a.json --out a.json")
    assert "only an evaluation saved as JSON" in refusal("merge data.h5ad")
