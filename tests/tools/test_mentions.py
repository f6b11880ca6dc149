from codewave import events


async def test_mentioned_files_are_attached_unless_a_rule_denies_them(start, model, project):
    (project / "src").mkdir()
    (project / "src" / "a b.py").write_text("spaced\n")
    (project / "notes.md").write_text("noted\n")
    (project / "picture.gif").write_bytes(b"GIF89a" + bytes(20))
    (project / ".env").write_text("SECRET\n")
    (project / "link").symlink_to(".env")
    talk = await start(deny=["Read(.env)"])
    text = 'See @notes.md, @"src/a b.py" (@src) @picture.gif @.env @link @nobody me@notes.md'
    attached, images = await talk.conversation.attach(text)
    await talk.conversation.submit(text, images, attached=attached)
    told = model.requests[0].fresh
    assert told.startswith(text) and told.count("noted") == 1 and "spaced" in told and "SECRET" not in told
    assert "[Attached: src]\na b.py" in told and [image.media_type for image in images] == ["image/gif"]
    assert [warned.text.split()[0] for warned in talk.seen(events.Warned)] == ["@.env", "@link"]


async def test_a_mention_may_name_lines(start, project):
    for name in "abc":
        (project / name).write_text(f"in {name}\n")
    talk = await start()
    attached, _ = await talk.conversation.attach("@a:1, @b:1-2 and @c:1:4.")
    assert all(f"in {name}" in attached for name in "abc")
