"""Files as people save them, as oTree and z-Tree write them, and as the command line names them."""

import io
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import click
import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from ewa_agents import read_history
from ewa_agents.reading import table
from ewa_lab.cli.command import Command
from ewa_lab.cli.data_options import data_options
from games import Game

EXPORTS = Path(__file__).parent / "otree_exports"
APP_OPTIONS = Path(__file__).parents[1] / "examples" / "otree_app" / "reading.toml"
GAME = Game.from_tables({"player": ["café", "NA"]}, {"player": [[3.5, -1], [1250, 1]]})
CLEAN = """period,subject,group,choice,payoff
1,1,1,café,-1
1,2,1,NA,1250
2,1,1,café,3.5
2,2,1,café,3.5
3,1,1,NA,1
3,2,1,NA,1
"""
CHOICES = [[0, 1], [0, 0], [1, 1]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": GERMAN.encode(),
    "a comma in a name": GERMAN.replace("\n", ";\n").replace("payoff;", "payoff;fee, in EUR").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "capitals": CLEAN.upper().encode(),
    "padding": CLEAN.replace(",", " , ").encode(),
    "padded quotes": CLEAN.replace("café", ' "café"').encode(),
    "empty rows": CLEAN.replace("\n2,1", "\n\n,,,,\n \n2,1").encode(),
    "title": f'Choices by period, subject, and "group\n\n{GERMAN}'.encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("payoff,", "payoff").encode(),
    "a comment of two lines": CLEAN.replace("\n", ",\n").replace("1250,", '1250,"Well,\nfine"').encode(),
    "floats": CLEAN.replace("1,", "1.0,").replace("\n2,2", "\n2.00,02").encode(),
    "a comma in padded quotes": CLEAN.replace("\n", ', "a, b"\n').encode(),
    "short rows": CLEAN.replace("payoff", "payoff,note").replace("1250", "1250,hm").encode(),
    "euros on Windows": CLEAN.replace("\n", ",5 €\n").encode("cp1252"),
    "Czech in another column": CLEAN.replace("\n", ",šťastný\n").encode("cp1250"),
    "Japanese in UTF-8": CLEAN.replace("\n", ",協力、です\n").encode(),
    "thousands": CLEAN.replace("1250", '"1,250"').encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(way, tmp_path):
    (tmp_path / "lab.csv").write_bytes(SAVED[way])
    history = read_history(tmp_path / "lab.csv", GAME)
    assert history.choices.tolist() == CHOICES
    assert "Checked 6 payoffs" in history.report


@pytest.mark.parametrize(("word", "encoding"), [("協力、です", "cp932"), ("šťastný", "cp1250"), ("čaj", "utf-16-le")])
def test_another_encoding_matters_only_in_a_column_that_is_read(word, encoding, tmp_path):
    path, game = tmp_path / "lab.csv", Game.from_tables({"player": [word, "NA"]}, GAME.payoffs)
    path.write_bytes(CLEAN.replace("café", word).encode(encoding))
    assert read_history(path, game, encoding=encoding).choices.tolist() == CHOICES
    with pytest.raises(ValueError, match="--encoding"):
        read_history(path, game)
    with pytest.raises(ValueError, match="Unknown encoding 'hex'"):
        read_history(path, game, encoding="hex")
    if encoding != "utf-16-le":
        path.write_bytes(CLEAN.replace("café", "tea").replace("\n", f",{word}\n").encode(encoding))
        assert read_history(path, GAME, codes={"tea": "café"}).choices.tolist() == CHOICES


@pytest.mark.parametrize(("name", "message"), [("lab.rds", "R object.*readRDS"), ("lab.RData", "R workspace.*load")])
def test_r_files_are_named_for_what_they_are(name, message, tmp_path):
    (tmp_path / name).write_bytes(b"\x1f\x8b\x08\0\0\0")
    with pytest.raises(ValueError, match=message):
        read_history(tmp_path / name, GAME)


def test_stata_labels_and_the_numbers_behind_them(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(choice=[1, 2, 1, 3, 2, 2], arm=5, cluster=[1, 2] * 3)
    labels = {
        "choice": {1: "café", 2: "no", 3: "café"},
        "period": {1: "first"},
        "payoff": {-1: "loss"},
        "arm": {5: "high"},
        "cluster": {1: "lab", 2: "lab"},
    }
    frame.astype({"payoff": "float32"}).to_stata(path := tmp_path / "lab.dta", version=118, value_labels=labels)
    for codes, arm in (({"no": "NA"}, "high"), ({2: "NA"}, 5), ({1: "café", 2: "NA", 3: "café"}, 5)):
        history = read_history(path, {arm: GAME}, {"treatment": "arm"}, codes=codes, where={"arm": arm})
        assert (history.choices.tolist(), history.clusters.tolist()) == (CHOICES, [0, 1])
        assert "Checked 6 payoffs" in history.report
    assert read_history(path, GAME, codes={2: "NA", 3: "missing"}).choices[1].tolist() == [0, -1]
    assert read_history(path, GAME, codes={2: "NA"}, where={"period": "1..2"}).periods == 2


def test_stata_labels_that_are_numbers_come_before_the_codes(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(choice=["1", "2", "1", "1", "2", "2"])
    frame.astype({"period": str}).astype({"choice": "category", "period": "category"}).to_stata(tmp_path / "lab.dta")
    history = read_history(tmp_path / "lab.dta", GAME, codes={1: "café", 2: "NA"})
    assert (history.choices.tolist(), history.roster["first_period"][0]) == (CHOICES, 1)


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, line.split(',')))}</table:table-row>" for line in CLEAN.split()
    )
    with zipfile.ZipFile(tmp_path / "lab.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    assert read_history(tmp_path / "lab.ods", GAME).choices.tolist() == CHOICES


def test_merged_cells_of_an_opendocument_sheet_hold_for_all_their_rows(tmp_path):
    def row(*texts, rows_spanned=1):
        spans = [f' table:number-rows-spanned="{rows_spanned}"'] * 2 + [""] * 2
        cell = '<table:table-cell office:value-type="string"{}><text:p>{}</text:p></table:table-cell>'
        covered = '<table:covered-table-cell table:number-columns-repeated="2"/>' * (len(texts) == 2)
        cells = "".join(map(cell.format, spans[-len(texts) :], texts))
        return f"<table:table-row><table:table-cell/>{covered}{cells}</table:table-row>"

    rows = ['<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>']
    rows.append(row("group", "period", "subject", "choice"))
    for period, (first, second) in enumerate(CHOICES, start=1):
        labels = GAME.strategies["player"]
        rows += [row(1, period, 1, labels[first], rows_spanned=2), row(2, labels[second])]
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "lab.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="Data">{"".join(rows)}</table:table>'
        book.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{sheet}</office:document-content>")
    assert read_history(tmp_path / "lab.ods", GAME).choices.tolist() == CHOICES


def test_merged_cells_hold_for_all_their_rows(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), na_filter=False)
    frame.set_index(["group", "period", "subject"]).to_excel(tmp_path / "lab.xlsx")
    assert read_history(tmp_path / "lab.xlsx", GAME).choices.tolist() == CHOICES


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [("D7", "=D6", "row 7: the cell D7 is a formula"), ("D7", "#REF!", "row 7 .*'#REF!'"), ("F7", "=D6", None)],
)
def test_a_cell_without_a_value_is_no_missing_choice(cell, value, message, tmp_path):
    pd.read_csv(io.StringIO(CLEAN), na_filter=False).to_excel(path := tmp_path / "lab.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active[cell], book.active["E2"] = value, None
    book.save(path)
    if message is None:
        assert read_history(path, GAME).choices.tolist() == CHOICES
    else:
        with pytest.raises(ValueError, match=message):
            read_history(path, GAME)


@pytest.mark.parametrize("suffix", [".xlsx", ".dta", ".parquet"])
def test_other_formats(suffix, tmp_path):
    frame, path = pd.read_csv(io.StringIO(CLEAN), na_filter=False), tmp_path / f"lab{suffix}"
    if suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"period": ["The round, from 1"]}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    elif suffix == ".dta":
        frame.astype({"choice": "category", "payoff": "float32", "period": float}).to_stata(path, version=118)
    else:
        frame.astype({"choice": "category"}).to_parquet(path)
    assert read_history(path, GAME).choices.tolist() == CHOICES
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match="Cannot read"):
        read_history(path, GAME)


def test_a_workbook_with_two_tables_needs_a_sheet(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), na_filter=False)
    with pd.ExcelWriter(tmp_path / "lab.xlsx") as book:
        frame.head(2).to_excel(book, sheet_name="Pilot")
        frame.to_excel(book, sheet_name="Main")
    with pytest.raises(ValueError, match="Pilot, Main"):
        read_history(tmp_path / "lab.xlsx", GAME)
    assert read_history(tmp_path / "lab.xlsx", GAME, sheet="main").choices.tolist() == CHOICES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CLEAN.replace("3.5", "3,5"), "row 4: there are 6 cells"),
        (CLEAN.replace("2,2,1,", '2,2,1,"'), "row 5: a quote opens"),
        (CLEAN.replace("\n", ",\n").replace("1250,", '1250,"so'), "row 3: a quote opens"),
        ("A title\n\n" + CLEAN.replace("\n3,1,1,NA", "\n\n3,1,1,tea"), r"lab.csv, row 9 \(subject 1, period 3\)"),
    ],
)
def test_a_broken_text_file_is_refused_at_its_row(text, message, tmp_path):
    (tmp_path / "lab.csv").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        read_history(tmp_path / "lab.csv", GAME)


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(table.LIMITS["bytes"] + 1)
    with pytest.raises(ValueError, match="the limit is 1,000,000,000"):
        read_history(tmp_path / "huge.csv", GAME)
    monkeypatch.setitem(table.LIMITS, "rows", 5)
    (tmp_path / "lab.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(ValueError, match="6 rows and the limit is 5"):
        read_history(tmp_path / "lab.csv", GAME)


def test_each_file_is_a_session_unless_it_says_otherwise(tmp_path):
    paths = [tmp_path / "tuesday.csv", tmp_path / "monday.csv"]
    for path in paths:
        path.write_text(CLEAN, encoding="utf-8")
    assert read_history(paths, GAME).roster["session"].tolist() == ["monday"] * 2 + ["tuesday"] * 2
    assert "monday and tuesday have the very same choices" in read_history(paths, GAME).report
    paths[1].write_text(CLEAN.replace("3,1,1,NA,1\n3,2,1,NA,1", "3,1,1,café,3.5\n3,2,1,café,3.5"), encoding="utf-8")
    with pytest.raises(ValueError, match="different people, use --column session=file"):
        read_history(paths, GAME, {"session": "group"})
    with pytest.raises(ValueError, match="named twice"):
        read_history(paths * 2, GAME)


def test_both_otree_exports_give_one_history():
    wide, long = (read_history(EXPORTS / name, options=APP_OPTIONS) for name in ("all_apps_wide.csv", "stag_hunt.csv"))
    pd.testing.assert_frame_equal(wide.to_frame(), long.to_frame())
    raw = pd.read_csv(EXPORTS / "stag_hunt.csv").sort_values(["subsession.round_number", "participant.id_in_session"])
    assert wide.choices.shape == (10, 16)
    np.testing.assert_array_equal(wide.choices.ravel(), raw["player.decision"] - 1)
    np.testing.assert_array_equal(wide.payoffs().ravel(), raw["player.payoff"])
    np.testing.assert_array_equal(~wide.scored.ravel(), raw["player.timed_out"])
    assert not wide.scored.all()
    assert wide.first_treatments.tolist() == ([0] * 4 + [1] * 4) * 2
    met = read_history(EXPORTS / "stag_hunt.csv", columns={"cluster": None}, options=APP_OPTIONS)
    assert wide.clusters.tolist() == met.clusters.tolist() == np.repeat(range(4), 4).tolist()


def test_otree_demos_and_unopened_slots_are_left_out_and_labels_never_show():
    real = pd.read_csv(EXPORTS / "all_apps_wide.csv").assign(**{"participant.label": "Secret Name"})
    demo = real.assign(**{"session.code": "demo", "session.is_demo": 1})
    unopened = real.assign(**{"session.code": "idle", "participant.visited": 0})
    history = read_history(pd.concat([real, demo, unopened]), options=APP_OPTIONS)
    assert history.choices.shape == (10, 16)
    assert "160 rows in demo sessions" in history.report
    assert "160 rows of slots that nobody opened" in history.report
    assert "Secret" not in history.report + history.subjects.to_csv() + history.to_frame().to_csv()
    assert read_history(demo, options=APP_OPTIONS, where={"session.is_demo": 1}).choices.shape == (10, 16)


@pytest.mark.parametrize("export", ["stag_hunt.csv", "all_apps_wide.csv"])
def test_overlapping_otree_downloads_count_everyone_once(export, tmp_path):
    monday = pd.read_csv(EXPORTS / export, dtype=str)
    friday = pd.concat([monday, monday.assign(**{"session.code": "later"})])
    paths = [tmp_path / "monday.csv", tmp_path / "friday.csv"]
    friday.to_csv(paths[1], index=False)
    expected = read_history(paths[1], options=APP_OPTIONS).to_frame()
    decisions, payoffs = (monday.filter(regex=rf"player\.{name}$").columns[-1] for name in ("decision", "payoff"))
    for earlier in (monday, monday.assign(**{decisions: None, payoffs: 0})):
        earlier.to_csv(paths[0], index=False)
        pd.testing.assert_frame_equal(read_history(paths, options=APP_OPTIONS).to_frame(), expected)

    monday.assign(**{payoffs: 1}).to_csv(paths[0], index=False)
    arguments = [*map(str, paths), "--options", str(APP_OPTIONS)]
    refusal = CliRunner().invoke(show, arguments).stderr
    assert "session=file" not in refusal
    remedy = shlex.split(re.search("--exclude '.*'", refusal)[0])
    assert CliRunner().invoke(show, [*arguments, *remedy]).stdout == expected.to_csv() + "\n"


@pytest.mark.parametrize("first_table", ["globals", "matching"])
def test_ztree_tables_interleave_and_headers_grow(first_table, tmp_path):
    lines = [f"1 {first_table} Period", f"1 {first_table} 1"]
    lines += ["1 subjects Period Subject Group Quiz", "1 subjects 1 1 1 5"]
    for period, header, first, second in [
        (-1, "Group Profit Pick", "1 0 NA", "1 0 NA"),
        (0, "Group Profit Pick", "1 0 NA", "1 0 NA"),
        (1, "Group Profit Pick ", "1 -1 café ", "1 1250 NA"),
        (2, "Group Profit Time Pick", "1 3.5 - café", "1 3.5 9 café"),
        (3, "Group Profit Time Pick", "1 0 9 NA", "1 0 - -"),
    ]:
        lines += [f"2 subjects Period Subject {header}", f"2 subjects {period} 1 {first}", "2 contracts Period"]
        lines += [f"2 subjects {period} 2 {second}"]
    text = "".join(f"240101_0900 {line}\r\n" for line in lines).replace(" ", "\t")
    (tmp_path / "lab.xls").write_bytes(text.encode("cp1252"))
    history = read_history(tmp_path / "lab.xls", GAME, {"choice": "pick"})
    assert history.choices.tolist() == [[0, 1], [0, 0], [1, -1]]
    assert history.roster["session"].tolist() == ["240101_0900"] * 2
    assert "Checked 4 payoffs" in history.report
    for practice, first in ((0, -1), (1, 1), (2, 1), (3, 2)):
        read = read_history(tmp_path / "lab.xls", GAME, {"choice": "pick", "payoff": None}, practice=practice)
        assert read.roster["first_period"][0] == first
    with pytest.raises(ValueError, match="treatments 1, 2 with --ztree-treatment"):
        read_history(tmp_path / "lab.xls", GAME)


@click.command(cls=Command)
@data_options
@click.option("--role", "roles", multiple=True)
def show(history, roles):
    click.echo(history.to_frame().to_csv())


def test_everyone_may_have_one_role(tmp_path):
    (game := tmp_path / "game.nfg").write_text('NFG 1 R "Entry" {"strong" "weak"} {2 2} 1 1 0 3 0 2 1 4')
    frame = pd.DataFrame({"period": [1, 2], "subject": 1, "choice": [1, 2], "other_choice": 2, "payoff": [3, 4]})
    frame.to_csv(tmp_path / "lab.csv", index=False)
    assert read_history(frame, game, role="weak").roles_with_data == ["weak"]
    arguments = [str(tmp_path / "lab.csv"), "--game", str(game)]
    assert "--role ROLE" in CliRunner().invoke(show, arguments).stderr
    assert "everyone is read as weak" in CliRunner().invoke(show, [*arguments, "--role", "weak"]).stderr
    pairs = pd.concat([frame, frame.assign(subject=2)]).drop(columns=["other_choice", "payoff"]).assign(group=1)
    with pytest.raises(ValueError, match="two subjects in the role 'weak'"):
        read_history(pairs, game, role="weak")


def test_flags_say_what_the_options_file_says(tmp_path, monkeypatch):
    shutil.copytree(APP_OPTIONS.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    export = str(EXPORTS / "all_apps_wide.csv")
    flags = "--game low=low.toml --game high=high.toml --column choice=decision --column cluster=matching_group "
    flags += "--code 1=stag --code 2=hare --code -1=missing --timeout timed_out --app stag_hunt"
    by_flags = CliRunner().invoke(show, [export, *flags.split()])
    assert by_flags.stdout == read_history(export, options=APP_OPTIONS).to_frame().to_csv() + "\n"
    assert "16 subjects, 10 periods" in by_flags.stderr

    flags = "--options reading.toml --where matching_group=1 --where matching_group=3 --practice 2 --column payoff=none"
    some = CliRunner().invoke(show, [export, *flags.split()])
    assert "8 subjects, 8 periods" in some.stderr
    assert "payoffs not checked" in some.stderr
    mistaken = CliRunner().invoke(show, [export, "--game", "low.toml", "--game", "high.toml"])
    assert (mistaken.exit_code, "TREATMENT=low.toml" in mistaken.stderr) == (2, True)


def test_a_slip_in_the_options_file_is_named(tmp_path):
    (tmp_path / "reading.toml").write_text("Practise = 2", encoding="utf-16")
    with pytest.raises(ValueError, match="Did you mean 'practice'"):
        read_history(EXPORTS / "stag_hunt.csv", options=tmp_path / "reading.toml")
