"""PDF: pages, as a viewer shows them."""

import pytest

from picledger.errors import CorruptImage, InvalidRequest, UnsupportedImage
from picledger.images.workers.jobs import CostExceeded
from tests.support.api import expect, problem
from tests.support.drawings import DATA, RED, count, svg
from tests.support.pictures import data_uri, normalised, opened

LETTER = "/MediaBox [0 0 612 792]"


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(*pages, content="", extra=(), catalog="", trailer=""):
    """Object 3 is every page's content, and `extra` is numbered from 4."""
    kids = " ".join(f"{4 + len(extra) + index} 0 R" for index in range(len(pages)))
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        stream(content),
        *extra,
        *(
            f"<< /Type /Page /Parent 2 0 R /Contents 3 0 R /Resources << {font} >> {page} >>"
            for page in pages
        ),
    ]
    file, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    table += f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\n"
    return f"{file}{table}startxref\n{len(file)}\n%%EOF\n".encode()


def test_each_page_is_drawn_upright_and_counted():
    file = pdf(LETTER, "/MediaBox [0 0 360 180] /Rotate 90", content="1 0 0 rg 0 0 36 36 re f")
    first, second = normalised(file), normalised(file, page=2)
    assert (first.media_type, first.size, first.pages) == ("image/png", (1700, 2200), 2)
    assert second.size == (500, 1000)
    assert opened(first.data).getpixel((9, 2190)) == opened(second.data).getpixel((9, 9)) == RED
    assert normalised(second.data).data == second.data
    for page in (0, 3):
        with pytest.raises(InvalidRequest, match=f"page: there is no page {page}.*2 pages"):
            normalised(file, page=page)


def numbered(pages):
    """Return a PDF whose page N is drawn 10 N pixels high."""
    return pdf(*(f"/MediaBox [0 0 100 {number}]" for number in range(1, pages + 1)))


def source(page=None, pages=4):
    return {"data": data_uri(numbered(pages), "application/pdf"), "page": page}


@pytest.mark.parametrize(
    ("page", "numbers"),
    [
        ("2-3", [2, 3]),
        ("All", [1, 2, 3, 4]),
        (" 4, 1 \u2013 2", [4, 1, 2]),
        ("3-", [3, 4]),
        ("2", [2]),
    ],
)
def test_a_show_takes_several_pages_of_one_source(app, page, numbers):
    last = {"image": {"data": svg("", 'width="400" height="1"'), "page": "all"}, "caption": "b"}
    items = [{"image": source(page), "caption": "a", "name": "r.pdf"}, last]
    show = expect(app.api.post("/api/shows", json={"images": items}), 201)
    *pages, other = show["images"]
    assert [(one["height"], one["caption"]) for one in pages] == [(10 * n, "a") for n in numbers]
    assert (other["caption"], "drawn" in show["note"]) == ("b", False)
    assert [app.api.get(one["url"]).headers["Content-Disposition"] for one in pages] == [
        f'inline; filename="r (page {number}).png"' for number in numbers
    ]


def test_a_form_takes_a_range(app):
    answer = app.api.post("/api/shows", files={"image": numbered(3)}, data={"page": "2-3"})
    assert [one["height"] for one in expect(answer, 201)["images"]] == [20, 30]


@pytest.mark.parametrize(
    ("sources", "reason"),
    [
        ([source("all", 60)], "60 pages, and a show holds 50 images; ask for 1-50"),
        ([source("1-9999999999")], "a show holds 50"),
        ([source("1-30", 30)] * 2, "over the limit of 50"),
        ([source("4-5")], "no page 5; this PDF has 4 pages"),
        ([source("7-")], "no page 7"),
        *(([source(wrong)], "names no pages") for wrong in ("3-1", "0-2", "two", "1,,2", "-2")),
    ],
)
def test_pages_that_cannot_be_shown_are_refused(app, sources, reason):
    answer = app.api.post("/api/shows", json={"images": [{"image": one} for one in sources]})
    assert reason in problem(answer, 400, "invalid_request")


def offering(**images):
    options = [{"label": label, "image": image} for label, image in images.items()]
    return {"id": "q", "question": "Which?", "options": options}


def test_whatever_is_left_out_is_in_the_note_of_each_result(app):
    cut, scripted = "4 pages, and only the first", {"data": svg("<script/>")}
    show = app.show(source(), scripted)
    assert cut in show["images"][0]["note"]
    assert "Image 2: This SVG was drawn without: scripts." in show["note"]
    assert cut in expect(app.api.post("/api/images", content=numbered(4)), 201)["note"]
    sent = app.api.post("/api/inbox", json={"images": [{"image": source()}]})
    assert cut in expect(sent, 201)["images"][0]["caption"]

    pick = app.ask(offering(A=source(), B=source(2), C=scripted))
    assert [f'Option "{label}"' in pick["note"] for label in "ABC"] == [True, False, True]
    name = pick["questions"][0]["id"]
    body = {
        "answers": [{"id": name}],
        "attachments": [{"question": name, "data": source()["data"]}],
    }
    answered = expect(app.api.post(f"/api/picks/{pick['id']}/answer", json=body), 200)
    assert (answered["note"], answered["attachments"][0]["pages"]) == (pick["note"], 4)
    assert cut in answered["attachments"][0]["note"]

    several = app.api.post("/api/picks", json={"questions": [offering(A=source("1-2"))]})
    assert "only a show takes several pages" in problem(several, 400, "invalid_request")


def test_a_real_figure_is_drawn_even_after_a_stray_line():
    figure = (DATA / "matplotlib.pdf").read_bytes()
    assert count(opened(normalised(figure).data), (31, 119, 180)) > 3000
    assert normalised(b"\xef\xbb\xbf\r\n" + figure) == normalised(figure)


def test_text_annotations_and_form_fields_are_drawn():
    small = "/MediaBox [0 0 200 100]"
    note = "<< /Subtype /Square /Rect [10 10 90 90] /IC [1 0 0] /F 4 >>"
    style = "/DA (/Helv 40 Tf 1 0 0 rg)"
    field = f"<< /Subtype /Widget /FT /Tx /T (a) /V (HH) /Rect [10 10 190 90] {style} >>"
    form = "/AcroForm << /Fields [4 0 R] /NeedAppearances true >>"
    for file in (
        pdf(small, content="1 0 0 rg BT /F 40 Tf 10 10 Td (HH) Tj ET"),
        pdf(f"{small} /Annots [4 0 R]", extra=[note]),
        pdf(f"{small} /Annots [4 0 R]", extra=[field], catalog=form),
    ):
        assert count(opened(normalised(file).data), RED) > 3000, file


def test_a_huge_page_is_scaled_to_fit():
    with pytest.raises(CostExceeded) as poster:
        normalised(pdf("/MediaBox [0 0 14400 14400]"), max_cost=10**7)
    assert poster.value.cost < 32_000_000
    assert normalised(pdf("/MediaBox [0 0 900000 9]")).size[0] in (65_534, 65_535)


def test_what_cannot_be_read_is_refused_with_the_cause():
    key = f"<{'ab' * 32}>"
    lock = f"<< /Filter /Standard /V 1 /R 2 /P -4 /O {key} /U {key} >>"
    with pytest.raises(UnsupportedImage, match="encrypted"):
        normalised(pdf(LETTER, extra=[lock], trailer="/Encrypt 4 0 R /ID [<ab> <ab>]"))
    figure = (DATA / "matplotlib.pdf").read_bytes()
    updated = figure + b"3 0 obj\n<< /Length 99 >>"
    for damaged in (updated, figure[:20], figure[: len(figure) // 2], figure[:-900], pdf()):
        with pytest.raises(CorruptImage, match="cut short"):
            normalised(damaged)


def test_a_page_that_is_cropped_to_nothing_is_refused():
    with pytest.raises(CorruptImage, match="cropped to nothing"):
        normalised(pdf("/MediaBox [0 0 100 100] /CropBox [200 200 300 300]"))


@pytest.mark.parametrize("is_visible", [True, False])
def test_letters_that_stay_blank_for_want_of_a_font_are_in_the_note(is_visible):
    descriptor = "/FontDescriptor << /FontName /STSong-Light /Flags 6 >>"
    system = "/CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >>"
    glyphs = f"<< /Subtype /CIDFontType0 /BaseFont /STSong-Light {system} {descriptor} >>"
    font = f"<< /Type /Font /Subtype /Type0 /Encoding /UniGB-UCS2-H /DescendantFonts [{glyphs}] >>"
    content = f"BT /C 30 Tf {0 if is_visible else 3} Tr 9 9 Td <6C495B57> Tj ET"
    file = pdf("/MediaBox [0 0 200 40]", content=content, extra=[font])
    result = normalised(file.replace(b"/Font << /F", b"/Font << /C 4 0 R /F"))
    is_blank = opened(result.data).convert("L").getextrema() == (255, 255)
    assert ("汉字" in result.note) == (is_visible and is_blank)  # the machine may have such a font


def test_an_xfa_form_is_in_the_note_beside_the_page_count(app):
    form = "/AcroForm << /Fields [] /XFA 3 0 R >> /NeedsRendering true"
    note = app.upload(pdf(*["/MediaBox [0 0 100 1]"] * 2, catalog=form))["note"]
    assert note.startswith("This PDF has 2 pages, and only the first was drawn. This PDF is an XFA")
