import logging
import os
import pickle
import typing
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import FOR_EVER_MS, Shop, products

import renderonce
from renderonce import Campaign, Report


def assert_typed(report: Report) -> None:
    """The class declares each member of the JSON, and no other that is always there."""
    declared = typing.get_type_hints(type(report))
    assert set(vars(report)) <= set(declared), type(report)
    assert all(hasattr(report, name) for name in declared), type(report)


def test_the_whole_way_pays_once_and_reports_as_the_command_does(shop: Shop) -> None:
    shop.add('[publish]\nname = "{{ sku }}"\nonly = "approved"')
    shop.edit('id = "sku"', 'id = "sku"\npath = "catalog.csv"')
    Path("catalog.csv").write_text("sku,title\nS0,Item 0\nS1,Item 1\nS2,Item 2\n")
    campaign = Campaign(rows=products(3))
    plan = campaign.plan()
    assert plan.renders == 3 and plan.to_dict() == shop.command("plan")
    summary = campaign.run(max_usd=50)
    assert (summary.rows.done, summary.error, campaign.run().submitted) == (3, None, 0)
    assert campaign.status().to_dict() == shop.command("status")
    assert campaign.spend(by="title").to_dict() == shop.command("spend", "--by", "title")

    marked = campaign.approve("S0", ["S1"], as_="Ann")
    assert (marked.marked, campaign.reject("S2", reason="Dark").rows.again) == (2, 1)
    publication = campaign.publish()
    assert publication.copied == 2 and Path("out/published/S0.png").exists()
    export = campaign.export(Path("all.jsonl"))
    lines = campaign.results()
    assert [line["verdict"] for line in lines] == ["approved", "approved", "rejected"]
    assert lines[0]["decided_by"] == "Ann" and Path(lines[0]["files"][0]).exists()
    assert export.rows == len(Path("all.jsonl").read_text().splitlines()) == 3
    assert shop.bill() == 3

    for report in [plan, summary, campaign.status(), campaign.spend(), marked, publication, export]:
        assert_typed(report)
    assert_typed(renderonce.RowCounts(plan.rows.to_dict()))
    assert set(lines[0]) == set(typing.get_type_hints(renderonce.Line))


def test_failed_rows_are_a_report_and_decisions_change_what_is_owed(shop: Shop) -> None:
    shop.switch(fail_matching="Item 1")
    campaign = Campaign(rows=products(3))
    summary = campaign.run()
    assert (summary.rows.failed, summary.failures[0].id) == (1, "S1")
    assert isinstance(summary.error, renderonce.RowsFailedError)
    assert "`retry()`" in str(summary.error)
    shop.switch(fail_matching=None)
    assert (campaign.retry().marked, campaign.redo("S0").marked) == (1, 1)
    assert (campaign.redo("S0", undo=True).marked, campaign.run().rows.done) == (1, 3)
    shop.edit("A photo", "A picture")
    assert (campaign.plan().renders, campaign.keep(reworded=True).marked) == (3, 3)
    assert (campaign.run().submitted, shop.bill()) == (0, 3)


def test_an_empty_list_of_ids_means_no_rows(shop: Shop) -> None:
    campaign = Campaign(rows=products(3))
    assert campaign.run(only=[]).submitted == 0
    shop.switch(fail_matching="Item 1")
    assert campaign.run(only=["S0", "S1"]).submitted == 2
    decisions: list[Callable[[list[str]], renderonce.Marked]]
    decisions = [campaign.redo, campaign.retry, campaign.approve, campaign.reject]
    assert [decide([]).marked for decide in decisions] == [0, 0, 0, 0]
    with pytest.raises(renderonce.InputError, match="all=True"):
        campaign.redo()


def test_each_kind_of_error_has_its_class(shop: Shop, monkeypatch: pytest.MonkeyPatch) -> None:
    campaign = Campaign(rows=[*products(2), {"sku": "X\x1b[2J", "title": ""}])
    with pytest.raises(renderonce.InputError, match="skip_invalid=True") as invalid:
        campaign.plan()
    assert invalid.value.report is not None and invalid.value.report["renders"] == 2
    copy = pickle.loads(pickle.dumps(invalid.value))
    assert (copy.code, copy.hint, copy.report) == (
        "invalid_rows",
        invalid.value.hint,
        invalid.value.report,
    )
    with pytest.raises(renderonce.FundsError):
        campaign.run(skip_invalid=True, max_usd="0.01")
    with pytest.raises(renderonce.InputError, match="limit"):
        campaign.run(limit=-1)
    with pytest.raises(renderonce.InputError) as unknown:
        campaign.approve("no\x1b[2Jsuch")
    assert "\x1b" not in str(unknown.value)
    with pytest.raises(renderonce.CredentialsError, match="api_key"):
        Campaign(rows=products(1), api_key=" ").run()
    with pytest.raises(renderonce.InputError, match="renderonce init"):
        Campaign("nowhere")
    assert shop.bill("submits") == 0

    shop.switch(latency_ms=FOR_EVER_MS)
    with pytest.raises(renderonce.TimedOutError, match="the same call resumes"):
        campaign.render(products(1)[0], timeout=0.2)
    monkeypatch.delenv("SUME_API_KEY")
    with pytest.raises(renderonce.CredentialsError):
        campaign.run()


def test_arguments_stand_before_the_environment_and_outlast_a_change_of_folder(
    shop: Shop, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.delenv("SUME_API_KEY")
    monkeypatch.setenv("SUME_API_BASE_URL", "http://127.0.0.1:9")
    campaign = Campaign(".", ledger="team.sqlite", base_url=shop.url, api_key="a-secret-key")
    first = campaign.render(products(1)[0])
    assert Path("team.sqlite").exists() and "a-secret-key" not in repr(campaign)
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    assert pickle.loads(pickle.dumps(campaign)).render(products(1)[0]) == first
    assert (os.listdir(), shop.bill()) == ([], 1)


def test_a_render_follows_an_edit_of_the_campaign_and_keeps_to_the_budget(shop: Shop) -> None:
    campaign, (mug, jug) = Campaign(), products(2)
    first = campaign.render(mug)
    assert campaign.render({**mug, "stock": 3}) == first
    assert (Campaign(rows=[mug]).plan().renders, shop.bill()) == (0, 1)
    shop.add("[budget]\nusd = 0.07")
    with pytest.raises(renderonce.FundsError):
        campaign.render(jug)
    with pytest.raises(renderonce.InputError, match="title"):
        campaign.render({"sku": "S9", "title": float("nan")})
    assert shop.bill() == 1


def test_the_sandbox_is_free_and_a_warning_is_logged(
    shop: Shop, caplog: pytest.LogCaptureFixture
) -> None:
    Path(".env").write_text("SUME_API_KEY=another-key\n")
    summary = Campaign(rows=products(2), sandbox=True).run()
    assert (summary.sandbox_bill.renders, shop.bill("submits")) == (2, 0)
    with caplog.at_level(logging.WARNING, "renderonce"):
        Campaign(rows=products(2)).plan()
    assert "./.env holds another" in caplog.text
