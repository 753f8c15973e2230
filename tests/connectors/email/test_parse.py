import base64
import tracemalloc
from random import Random

import pytest
from structlog.testing import capture_logs

from letterlock_connectors.contract import File, Person
from letterlock_connectors.email.incoming.parse import read_mail
from letterlock_connectors.email.mime.tree import MAX_DEPTH, MAX_NEAR_MISSES, MAX_PARTS

HEAD = b"From: Ada <Ada@Example.com>\r\nSubject: Hi\r\n"


def multipart(subtype, *parts):
    boundary = subtype.encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, part) for part in parts)
    return b"Content-Type: multipart/%s; boundary=%s\r\n\r\n%s--%s--\r\n" % (boundary, boundary, body, boundary)


def nested(depth):
    levels = (b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n" % (n, n) for n in range(depth))
    return HEAD + b"".join(levels) + b"\r\nDeep"


def test_a_plain_mail_is_read_whole():
    raw = HEAD + b'To: "Help, Desk" <help@hub.test>,\r\n b@hub.test\r\nCc: team: c@hub.test;\r\n\r\nOne\r\nTwo\r\n'
    mail = read_mail(raw, origin={"peer": "127.0.0.1"})
    assert mail.sender == Person("ada@example.com", "Ada", verified=False)
    assert (mail.to, mail.cc) == (("help@hub.test", "b@hub.test"), ("c@hub.test",))
    assert (mail.subject, mail.text, mail.fresh_text, mail.kind) == ("Hi", "One\nTwo", "One\nTwo", "human")
    assert (mail.raw, mail.origin, mail.flags, mail.problem) == (raw, {"peer": "127.0.0.1"}, (), None)


@pytest.mark.parametrize(
    ("header", "sender"),
    [
        (b"a@", Person("")),
        (b"(" * 5000, Person("")),
        (b"a\0b@example.com", Person("")),
        (b"Doe, Jo <jo@example.com>", Person("jo@example.com", "Jo")),
        (b"boss@example.com <eve@example.org>", Person("eve@example.org", "boss@example.com")),
        (b"=?utf-8?q?Jo=0ABcc=3A_x?= <jo@example.com>", Person("jo@example.com", "Jo Bcc: x")),
        ("Jö <jö@example.com>".encode(), Person("jö@example.com", "Jö")),
    ],
    ids=range(7),
)
def test_an_odd_from_costs_no_mail(header, sender):
    mail = read_mail(b"From: " + header + b"\r\n\r\nHello")
    assert (mail.sender, mail.text) == (sender, "Hello")


def test_a_second_from_is_flagged():
    assert read_mail(HEAD + b"From: eve@example.org\r\n\r\n").flags == ("several_senders",)


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (b"=?utf-8?b?ww==?=\r\n =?UTF-8?b?qQ?= t", "é t"),
        (b"a =?iso-8859-1?q?=E9?= =?koi8-r?q?=C4?= b", "a éд b"),
        (b"=?unheard-of?q?a=00=0D=0Ab?=", "a b"),
        (b"=?unicode_escape?q?\\ud800?=", "\\ud800"),
    ],
)
def test_a_subject_is_decoded_to_one_line(header, subject):
    assert read_mail(b"Subject: " + header + b"\r\n\r\n").subject == subject


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [("windows-874", "cp874", "สวัสดี"), ("gb2312", "gbk", "镕"), ("latin1", "cp1252", "“é”"), ("odd", "utf-8", "é")],
)
def test_a_charset_means_what_it_means_to_a_browser(label, codec, text):
    assert read_mail(f"Content-Type: text/plain; charset={label}\r\n\r\n{text}".encode(codec)).text == text


def test_bytes_that_are_no_text_are_flagged():
    mail = read_mail(HEAD + b"Content-Type: text/plain; charset=iso-2022-jp\r\n\r\n\x1b$BCmJ8-!\x1b(Bb")
    assert (mail.text, mail.flags) == ("注文\ufffdb", ("undecodable_text",))
    assert read_mail(HEAD + b"Content-Type: text/plain; charset=utf-8\r\n\r\na\0b").text == "ab"


def test_ids_are_kept_as_written_and_cited_nearest_first():
    references = " ".join(f"<{n}@x>" for n in range(5000))
    mail = read_mail(f"Message-ID: <a@B@c>\nIn-Reply-To: <7@x> (Ada)\nReferences: {references}\n\n".encode())
    assert mail.ids == ("<a@B@c>",)
    assert mail.cites == ("<7@x>", *(f"<{n}@x>" for n in range(4999, 4980, -1)))


def test_the_key_follows_what_was_written_and_not_how_it_travelled():
    raw = HEAD + b"Message-ID: <1@x>\r\n\r\nOne\r\nTwo"
    relayed = b"Received: by relay\n" + raw.replace(b"\r\n", b"\n").replace(b"Ada <", b"Ada\n <") + b"\n"
    recoded = HEAD + b"Message-ID: <1@x>\r\nContent-Transfer-Encoding: base64\r\n\r\n" + base64.b64encode(b"One\nTwo")
    assert read_mail(raw).key == read_mail(relayed).key == read_mail(recoded).key
    changed = [raw.replace(old, b"2") for old in (b"Two", b"1", b"Hi", b"Example")]
    assert len({read_mail(each).key for each in (raw, b"Date: now\r\n" + raw, *changed)}) == 6


def test_plain_text_is_preferred_and_files_come_from_every_alternative():
    image = b"Content-Type: IMAGE/PNG; x=y\r\nContent-Transfer-Encoding: base64\r\n\r\nAAEC/w"
    rich = multipart("related", b"Content-Type: text/html\r\n\r\n<p>Rich", image)
    mail = read_mail(HEAD + multipart("mixed", multipart("alternative", b"\r\nPlain", rich), b"\r\nFooter"))
    assert (mail.text, mail.files) == ("Plain\n\nFooter", (File("", "image/png", b"\0\1\2\xff"),))
    assert read_mail(HEAD + multipart("alternative", b"\r\n ", rich)).text == "Rich"


def test_an_attached_message_is_one_file():
    inner = HEAD + multipart("related", b"\r\nInner", b"Content-Type: image/png; name=a.png\r\n\r\n.")
    mail = read_mail(HEAD + multipart("mixed", b"\r\nOuter", b"Content-Type: message/rfc822\r\n\r\n" + inner))
    assert mail.files == (File("", "message/rfc822", inner),)


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ("filename=two words.pdf; size=1", "two words.pdf"),
        ('filename="a;\\"b\\".pdf"', 'a;"b".pdf'),
        ("filename==?utf-8?q?=C3=A9.pdf?=", "é.pdf"),
        ("filename=old; filename*1*=%A9.pdf; filename*0*=utf-8''%C3", "é.pdf"),
        ('filename="../../etc/passwd"', "passwd"),
        ('filename="C:\\Users\\ada\\a.doc"', "a.doc"),
        ("filename=..", "unnamed"),
        ("filename*=utf-8''a%0A%E2%80%AEfdp.exe", "a fdp.exe"),
        (f"filename={'a' * 300}.pdf", "a" * 251 + ".pdf"),
        ("filename*", ""),
    ],
)
def test_a_file_name_is_read_and_is_never_a_path(parameter, name):
    raw = HEAD + f"Content-Type: a/b\r\nContent-Disposition: attachment; {parameter}\r\n\r\nx".encode()
    assert read_mail(raw).files == (File(name, "a/b", b"x"),)


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Type: multipart/mixed\r\n\r\nWords",
        b"Content-Type: multipart/mixed; boundary=b\r\n\r\nWords",
        b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n--b \r\nWords",
        b"Content-Type: ???\r\n\r\nWords",
        b"Content-Transfer-Encoding: base64\r\n\r\nV29y*ZHM",
        b"Words",
    ],
)
def test_broken_mime_keeps_its_words(rest):
    assert read_mail(HEAD + rest).text == "Words"


@pytest.mark.parametrize(
    ("raw", "problem"), [(b"", "empty"), (b"\r\n", "empty"), (b"\0\xff", "unparsable"), (b"Note: hi", "unparsable")]
)
def test_what_is_no_mail_is_kept_with_its_envelope_sender(raw, problem):
    mail = read_mail(raw, envelope_from="Ada@example.com")
    assert (mail.problem, mail.raw, mail.sender.address) == (problem, raw, "ada@example.com")
    assert mail.key != read_mail(raw, envelope_from="bob@example.com").key


PAST_A_LIMIT = {
    "too_deep": lambda: nested(MAX_DEPTH + 1),
    "too_many_parts": lambda: HEAD + multipart("mixed", *[b"\r\nx"] * (MAX_PARTS + 1)),
    "headers_too_large": lambda: HEAD + b"X: y" + b"\r\n y" * 200_000,
    "html_too_large": lambda: HEAD + b"Content-Type: text/html\r\n\r\n" + b"<br>" * 100_001,
    "html_too_deep": lambda: HEAD + b"Content-Type: text/html\r\n\r\n" + b"<div>" * 5001,
}


@pytest.mark.parametrize("problem", PAST_A_LIMIT)
def test_a_mail_past_a_limit_still_says_who_sent_it(problem):
    mail = read_mail(PAST_A_LIMIT[problem]())
    assert (mail.problem, mail.sender.address, mail.subject) == (problem, "ada@example.com", "Hi")


def test_a_mail_at_a_limit_is_read():
    assert read_mail(nested(MAX_DEPTH)).text == "Deep"
    assert read_mail(HEAD + multipart("mixed", *[b"\r\nx"] * MAX_PARTS)).text.count("x") == MAX_PARTS


def test_a_line_that_only_begins_as_a_delimiter_is_text_up_to_a_limit():
    few, many = (HEAD + multipart("mixed", b"\r\nx" + b"\r\n--mixedX" * count) for count in (2, MAX_NEAR_MISSES + 1))
    assert (read_mail(few).text, read_mail(many).problem) == ("x\n--mixedX\n--mixedX", "too_many_parts")


@pytest.mark.parametrize(("charset", "most_copies"), [("utf-8", 8), ("utf-16-be", None)])
def test_a_long_text_with_an_emoji_is_whole_and_is_made_only_once(charset, most_copies):
    text = " words\n" * 700_000 + "😀"
    raw = HEAD + f"Content-Type: text/plain; charset={charset}\r\n\r\n".encode() + f"\n{text} \n".encode(charset)
    read_mail(HEAD + "\r\né".encode())  # Imports the decoder.
    tracemalloc.start()
    try:
        mail, peak = read_mail(raw), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert mail.text == text
    assert most_copies is None or peak < most_copies * len(raw)


def test_recipients_are_capped_and_never_cut_in_half():
    assert len(read_mail(("To: " + ",".join(f"{n}@x.test" for n in range(300))).encode()).to) == 200
    long = [f"{n}@{'x' * 300}.test" for n in range(300)]
    assert set() < set(read_mail(("To: " + ",".join(long)).encode()).to) < set(long)


def test_short_lines_cost_no_more_memory_than_long_ones():
    raw = HEAD + b"In-Reply-To: <1@x>\r\n\r\n" + b"a\r\n" * 2_000_000
    tracemalloc.start()
    mail = read_mail(raw)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert mail.text.count("a") == 2_000_000
    assert peak < 4 * len(raw)


def test_no_damage_makes_the_parser_fail_or_return_what_cannot_be_stored():
    page = b"Content-Type: text/html; charset=utf-16\r\n\r\n<style>.a{color:#fff}</style><a class=a href=x>&#xd800;</a>"
    file = b"Content-Type: a/b; name*0*=utf-8''%C3; name*1=\"x\"\r\nContent-Transfer-Encoding: base64\r\n\r\nAAEC"
    head = HEAD + b'To: g: "a b"@x (c), =?utf-8?b?w6k=?= <d@[1]>;\r\nReferences: <1@x>\r\n'
    whole = head + multipart("mixed", page, page.replace(b"16", b"8"), file, b"\r\nOn 1, a@b wrote:\r\n> x")
    rng = Random(1)
    with capture_logs() as logs:
        for _ in range(3000):
            raw = bytearray(whole)
            for _ in range(rng.randint(1, 8)):
                at = rng.randrange(len(raw))
                raw[at : at + rng.randrange(4)] = rng.choices(b"\0\xff\xed\r\n\"\\<>()[]!@;:=?*'%&# -", k=2)
            mail = read_mail(bytes(raw), envelope_from="\udcff", origin={"helo": "\0\udcff"})
            lines = [mail.subject, mail.sender.name, mail.sender.address, *mail.to, *mail.cites, *mail.origin.values()]
            lines += [file.filename + file.content_type for file in mail.files]
            assert b"\0" not in "".join([mail.text, mail.fresh_text, *lines]).encode()
            assert all(len(line.splitlines()) <= 1 for line in lines)
    assert logs == []
