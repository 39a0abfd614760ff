import numpy as np

from covey.report.columns import ReportColumn
from covey.report.rule_tree import fit_rule_tree
from covey.report.rules import Rule, find_rules


def create_number_column(values):
    return ReportColumn("x", "number", np.asarray(values, float), (), "", False)


def find_rules_for_labels(columns, labels):
    return find_rules(columns, labels.astype(int), dict(enumerate(np.bincount(labels).tolist())))


def test_find_rules_reports_precision_and_recall_of_rounded_thresholds():
    rng = np.random.default_rng(0)
    values = rng.uniform(0, 100, 3000)
    is_member = (np.abs(values - 55) < 15) ^ (rng.random(3000) < 0.05)
    (others, rule), rule_set = find_rules_for_labels([create_number_column(values)], is_member)
    assert (rule.text, others.text) == ("x is 40 to under 70", "x is under 40; or x is 70 or more")
    is_match = (values >= 40) & (values < 70)
    expected = (
        is_member[is_match].mean(),
        is_match[is_member].mean(),
        np.mean(is_match == is_member),
    )
    np.testing.assert_allclose((rule.precision, rule.recall, rule_set.agreement), expected)


def test_find_rules_combines_categorical_and_numeric_conditions():
    codes, values = np.arange(400) % 4.0, np.arange(400) // 4
    plan = ReportColumn("plan", "category", codes, ("a", "b", "c", "d"), "", False)
    columns = [plan, create_number_column(values)]
    rules, _ = find_rules_for_labels(columns, (codes > 1) & (values >= 20))
    assert rules[1] == ("plan is c or d, and x is 20 or more", 1, 1)


def test_find_rules_sends_missing_values_to_their_cluster():
    values = np.where(np.arange(300) % 3, np.arange(300), np.nan)
    rules, _ = find_rules_for_labels([create_number_column(values)], values >= 100)
    assert rules == [("x is under 100 (or missing)", 1, 1), ("x is 100 or more", 1, 1)]


def test_fit_rule_tree_partitions_rows_into_few_leaves_of_five_or_more():
    rng = np.random.default_rng(0)
    columns, labels = (
        [*rng.normal(size=(3, 200)), rng.integers(0, 9, 200) * 1.0],
        np.arange(200) % 3,
    )
    leaves = fit_rule_tree(columns, [False, False, False, True], labels)
    assert sorted(np.concatenate([leaf.rows for leaf in leaves])) == list(range(200))
    assert len(leaves) <= 9 and min(len(leaf.rows) for leaf in leaves) >= 5


def test_rule_to_dict_uses_public_json_keys():
    expected = {"text": "any row", "precision": 0.5, "coverage": 1.0}
    assert Rule("any row", precision=0.5, recall=1.0).to_dict() == expected
