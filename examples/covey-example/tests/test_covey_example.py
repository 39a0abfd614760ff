import covey_example

from covey.plugins import testing


def test_components_pass_contract_checks():
    testing.check_algorithm(*covey_example.covey_algorithms())
    testing.check_cvi(*covey_example.covey_cvis())
    testing.check_meta_extractor(*covey_example.covey_meta_extractors())
    testing.check_optimizer(*covey_example.covey_optimizers())
