"""Office documents give their words in order, and what they hide apart from those."""

import re
from datetime import date
from io import BytesIO

import pytest
import xlwt

from tests.hub.documents.making import (
    ODF,
    SECRET,
    P,
    W,
    X,
    binary,
    docx,
    hidden,
    odf,
    paragraph,
    read,
    relationships,
    row,
    runs,
    text,
    whole,
    xlsx,
    zipped,
)

HALVES = SECRET[:7], SECRET[7:]
HELLO = paragraph("Hello")


def test_word_joins_runs_and_keeps_the_order_of_paragraphs_and_cells():
    marks = '<w:proofErr w:type="spellStart"/><w:bookmarkStart w:id="0" w:name="_GoBack"/>'
    stops = '<w:pPr><w:tabs><w:tab w:val="left" w:pos="720"/></w:tabs></w:pPr>'
    key = f"<w:p>{stops}{runs(HALVES[0])}{marks}<w:hyperlink>{runs(HALVES[1])}</w:hyperlink></w:p>"
    table = f"<w:tbl><w:tr><w:trPr/><w:tc>{paragraph('a')}</w:tc><w:tc>{paragraph('b')}</w:tc></w:tr></w:tbl>"
    last = "<w:p><w:r><w:t>x</w:t><w:noBreakHyphen/><w:t>y</w:t><w:br/><w:t>z</w:t></w:r></w:p>"
    document = whole(docx(key + table + last, {"word/footer1.xml": f"<w:ftr {W}>{paragraph('Foot')}</w:ftr>"}))
    assert text(document) == f"{SECRET}\na\tb\nx-y\nz\nFoot"
    assert hidden(document) == ""


def test_a_text_box_is_read_once_and_does_not_split_the_word_around_it():
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    document = whole(docx(f"<w:p>{runs(HALVES[0])}<w:r>{both}</w:r>{runs(HALVES[1])}</w:p>"))
    assert (text(document), hidden(document)) == (f"{SECRET}\nBoxed", "")


def each_half(template):
    return "<w:p>" + "".join(template.format(half) for half in HALVES) + "</w:p>"


IN_WORD = {
    "deletion": (each_half("<w:del><w:r><w:delText>{}</w:delText></w:r></w:del>"), {}),
    "hidden run": (each_half("<w:r><w:rPr><w:vanish/></w:rPr><w:t>{}</w:t></w:r>"), {}),
    "field": (each_half("<w:r><w:instrText>{}</w:instrText></w:r>"), {}),
    "description": (f'<w:p><w:r><w:drawing><docPr descr="{SECRET}"/></w:drawing></w:r></w:p>', {}),
    "unknown element": (f"<w:novel>{SECRET}</w:novel>", {}),
    "XML comment": (f"<!-- {SECRET} -->", {}),
    "comment": ("", {"word/comments.xml": f"<w:comments {W}><w:comment>{paragraph(*HALVES)}</w:comment></w:comments>"}),
    "link": ("", {"word/_rels/document.xml.rels": relationships({"a": f"https://x.test/{SECRET}"}, "External")}),
    "property": ("", {"docProps/custom.xml": f"<Properties><property><v>{SECRET}</v></property></Properties>"}),
    "variable": ("", {"word/settings.xml": f'<w:settings {W}><w:docVar w:name="k" w:val="{SECRET}"/></w:settings>'}),
    "custom XML": ("", {"customXml/item1.xml": f'<crm xmlns="urn:crm"><account key="{SECRET}"/></crm>'}),
}


@pytest.mark.parametrize("place", IN_WORD)
def test_what_word_does_not_show_is_hidden(place):
    body, more = IN_WORD[place]
    document = whole(docx(HELLO + body, more))
    assert text(document) == "Hello"
    assert SECRET in hidden(document)
    assert "<" not in hidden(document)
    assert "urn:" not in hidden(document)


def test_a_word_that_a_tracked_change_mended_is_given_as_it_is_and_as_it_was():
    change = f"<w:ins>{runs('new')}</w:ins><w:del><w:r><w:delText>{HALVES[1]}</w:delText></w:r></w:del>"
    document = whole(docx(f"<w:p>{runs(HALVES[0])}{change}</w:p>"))
    assert (text(document), hidden(document)) == (f"{HALVES[0]}new", SECRET)


def test_an_attribute_that_is_not_known_is_given_as_bytes():
    assert SECRET.encode() in binary(whole(docx(f'<w:p w:novel="{SECRET}"/>')))


def test_a_picture_and_an_embedded_workbook_are_parts():
    picture, book = b"BM" + bytes(99), xlsx({"Costs": row(SECRET)})
    parts = whole(docx(HELLO, {"word/media/a.bmp": picture, "word/embeddings/a.xlsx": book})).parts
    assert [part.binary for part in parts if part.name == "word/media/a.bmp"] == [picture]
    assert [part.text for part in parts if part.name.endswith("xlsx") and part.text] == [f"Costs\n{SECRET}"]


def test_both_of_two_members_with_one_name_are_read():
    members = [("word/document.xml", f"<w:document {W}>{paragraph(each)}</w:document>") for each in (SECRET, "Hello")]
    document = whole(zipped(members))
    assert (text(document), hidden(document)) == ("Hello", SECRET)


def test_a_damaged_member_is_a_problem_and_the_others_are_given():
    document = read(docx(HELLO, {"word/comments.xml": "<w:comments><w:comm"}))
    assert (document.parts[0].text, document.problem) == ("Hello", "it is damaged or cut short")


def test_a_sheet_is_a_row_to_a_line_with_its_numbers_and_dates():
    formats = '<numFmts><numFmt numFmtId="164" formatCode="0.0 &quot;days&quot;"/></numFmts>'
    cells = '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs>'
    first = row('<c r="A1" t="s"><v>0</v></c>', '<c r="C1"><v>0.30000000000000004</v></c>', '<c t="b"><v>1</v></c>')
    second = row('<c s="1"><v>46085</v></c>', '<c s="2"><v>3</v></c>', "<c><v>4915112345678</v></c>", "a_x000A_b")
    strings = ["".join(f"<r><t>{half}</t></r>" for half in HALVES)]
    styles = {"xl/styles.xml": f"<styleSheet {X}>{formats}{cells}</styleSheet>"}
    document = whole(xlsx({"Orders": f"<sheetData>{first}{second}</sheetData>"}, strings, styles))
    assert text(document) == f"Orders\n{SECRET}\t\t0.3\tTRUE\n2026-03-04\t3\t4915112345678\ta\nb"
    assert hidden(document) == ""


IN_EXCEL = {
    "sheet": xlsx({"A": row("Hello"), "B": row(SECRET)}, hide={"B"}),
    "row": xlsx({"A": row("Hello") + row(SECRET, more='hidden="1"')}),
    "column": xlsx({"A": '<cols><col min="2" max="2" hidden="1"/></cols>' + row("Hello", SECRET)}),
    "formula": xlsx({"A": row(f'<c t="str"><f>IF(1,"Hello","{SECRET}")</f><v>Hello</v></c>')}),
    "unused string": xlsx({"A": row("Hello")}, [f"<t>{SECRET}</t>"]),
    "page header": xlsx({"A": row("Hello") + f"<headerFooter><oddHeader>&amp;C{SECRET}</oddHeader></headerFooter>"}),
    "note": xlsx({"A": row("Hello")}, more={"xl/comments1.xml": f"<comments><text>{runs(*HALVES)}</text></comments>"}),
}


@pytest.mark.parametrize("place", IN_EXCEL)
def test_what_excel_does_not_show_is_hidden(place):
    document = whole(IN_EXCEL[place])
    assert text(document) == "A\nHello"
    assert re.search(rf"\b{SECRET}\b", hidden(document))


def test_slides_come_in_the_presentations_order_without_notes_and_hidden_slides():
    order = "".join(f'<p:sldId id="{256 + number}" r:id="s{number}"/>' for number in (2, 3, 1))
    document = whole(
        zipped(
            {
                "ppt/presentation.xml": f"<p:presentation {P}><p:sldIdLst>{order}</p:sldIdLst></p:presentation>",
                "ppt/_rels/presentation.xml.rels": relationships({f"s{n}": f"/ppt/slides/{n}.xml" for n in (1, 2, 3)}),
                "ppt/slides/1.xml": f"<p:sld {P}>{paragraph('La', 'st', prefix='a')}</p:sld>",
                "ppt/slides/2.xml": f"<p:sld {P}>{paragraph('First', prefix='a')}</p:sld>",
                "ppt/slides/3.xml": f'<p:sld {P} show="0">{paragraph("Skipped", prefix="a")}</p:sld>',
                "ppt/notesSlides/1.xml": f"<p:notes {P}>{paragraph(*HALVES, prefix='a')}</p:notes>",
            }
        )
    )
    assert (text(document), hidden(document)) == ("First\nLast", f"Skipped\n{SECRET}")


def test_opendocument_text_joins_spans_around_a_comment():
    comment = "<office:annotation><text:p>Ask <text:span>Ruth</text:span></text:p></office:annotation>"
    deleted = "<text:tracked-changes><text:deletion><text:p>Gone</text:p></text:deletion></text:tracked-changes>"
    line = f"<text:p>Key:<text:s/>{HALVES[0]}{comment}<text:span>{HALVES[1]}</text:span>.</text:p>"
    meta = {"meta.xml": f"<office:meta {ODF}><creator>Desk</creator></office:meta>"}
    document = whole(odf(f"<office:text>{deleted}<text:h>Title</text:h>{line}</office:text>", more=meta))
    assert (text(document), hidden(document)) == (f"Title\nKey: {SECRET}.", "Gone\nAsk Ruth\nDesk")


def test_an_opendocument_sheet_hides_by_its_style_and_repeats_at_no_cost():
    style = '<style:style style:name="off"><style:table-properties table:display="false"/></style:style>'
    cell = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>".format
    empty = '<table:table-cell table:number-columns-repeated="999999999"/>'
    cells = cell("", "a") + cell('table:formula="of:=B9"', "b") + empty
    first = f'<table:table-row table:number-rows-repeated="999999999">{cells}</table:table-row>'
    second = f"<table:table-row>{cell('', SECRET)}</table:table-row>"
    tables = f'<table:table table:name="A">{first}</table:table>'
    tables += f'<table:table table:name="B" table:style-name="off">{second}</table:table>'
    document = whole(odf(tables, style))
    assert (text(document), hidden(document)) == ("A\na\tb", f"B\n{SECRET}\nof:=B9")


def test_an_encrypted_opendocument_file_is_a_problem():
    manifest = {"META-INF/manifest.xml": "<manifest><file-entry><encryption-data/></file-entry></manifest>"}
    assert read(odf("", more=manifest)).problem == "it is encrypted"


def test_rtf_is_read_with_its_comments_and_properties():
    head = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}{\info{\author Desk}}"
    document = whole((head + r"Gr\'fc\'dfe pL4x-{\b Gz81}{\*\annotation Ask {\i Ru}th}\par}").encode())
    assert text(document) == "Grüße pL4x-Gz81\n"
    assert {"Desk", "Ask Ruth"} <= set(hidden(document).splitlines())
    assert "Arial" not in hidden(document)


def test_an_object_in_rtf_is_a_problem():
    assert "cannot be read" in read(rb"{\rtf1 Hello{\object{\*\objdata 0105}}}").problem


def xls():
    book = xlwt.Workbook()
    sheet, other = book.add_sheet("A"), book.add_sheet("B")
    sheet.write(0, 0, "Hello")
    sheet.write(0, 1, 12)
    sheet.write(0, 2, date(2026, 3, 4), xlwt.easyxf(num_format_str="yyyy-mm-dd"))
    sheet.header_str = b"Not for the customer"
    other.write(0, 0, SECRET)
    other.visibility = 1
    book.save(out := BytesIO())
    return out.getvalue()


def test_an_old_excel_file_is_read():
    document = whole(xls())
    assert text(document) == "A\nHello\t12\t2026-03-04"
    assert SECRET in hidden(document)
    assert "Not for the customer" in hidden(document)


@pytest.mark.parametrize(
    ("stream", "problem"),
    [("WordDocument", "it is in a format that cannot be read"), ("EncryptedPackage", "it is encrypted")],
)
def test_other_old_office_files_are_a_problem(stream, problem):
    def entry(name):
        return name.encode("utf-16-le").ljust(64, b"\0") + bytes([2 * len(name) + 2])

    assert read(xls().replace(entry("Workbook"), entry(stream))).problem == problem
