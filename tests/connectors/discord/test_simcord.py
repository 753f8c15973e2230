"""Our requests, judged by an emulator that we did not write. It has no sockets, and ignores nonces."""

from dataclasses import replace

import discord
import pytest
import simcord

from letterlock_connectors.contract import Button, File, Outgoing
from letterlock_connectors.discord import sender
from letterlock_connectors.discord.directory import Place
from letterlock_connectors.discord.gateway import INTENTS
from letterlock_connectors.discord.kind import DiscordKind


def parts(message):
    return DiscordKind().split(DiscordKind.settings(), message)


@pytest.fixture
def client():
    return discord.Client(intents=INTENTS, guild_ready_timeout=0.01)


async def test_a_long_reply_with_a_file_is_taken_edited_and_removed(client):
    async with simcord.run(client) as env:
        guild = env.create_guild()
        room = guild.create_text_channel("general")
        asked = await guild.add_member(env.create_user("ada")).send(room, "Hello")
        channel, http = str(room.id), client.http
        files = (File("notes.txt", "text/plain", b"Notes"),)
        message = Outgoing(
            "act_1", "", (channel,), (), "", "@everyone " + "word " * 500, files, {"answers": str(asked.id)}
        )

        first, second, _ = [await sender.create(http, channel, message, part) for part in parts(message)]
        await sender.rewrite(http, channel, second["id"], parts(replace(message, text="Shorter"))[0])
        await http.delete_message(channel, first["id"])
        history = await http.logs_from(channel, 100, after=asked.id)

    assert (first["message_reference"]["message_id"], first["mention_everyone"]) == (str(asked.id), False)
    assert [(post["content"], len(post["attachments"])) for post in history] == [("", 1), ("Shorter", 0)]


async def test_buttons_are_taken_in_rows_and_an_edit_removes_them(client):
    async with simcord.run(client) as env:
        channel, http = str(env.create_guild().create_text_channel("general").id), client.http
        buttons = tuple(Button(f"Choice {number}", f"choice:{number}") for number in range(7))
        message = Outgoing("act_1", "", (channel,), (), "", "Which?", buttons=buttons)

        sent = await sender.create(http, channel, message, parts(message)[0])
        rows = [len(row["components"]) for row in sent["components"]]
        await sender.rewrite(http, channel, sent["id"], parts(replace(message, buttons=()))[0])

        assert (rows, (await http.get_message(channel, sent["id"]))["components"]) == ([5, 2], [])


async def test_a_direct_chat_is_opened_by_its_users_id(client):
    async with simcord.run(client) as env:
        ada = env.create_user("ada")
        env.create_guild().add_member(ada)
        message = Outgoing("act_1", "", (f"user:{ada.id}",), (), "", "Any news?")

        channel = await sender.channel_of(client.http, message.to)
        await client.http.send_typing(channel)
        sent = await sender.create(client.http, channel, message, parts(message)[0])

        assert (sent["channel_id"], sent["content"]) == (str(ada.dm_channel.id), "Any news?")
        assert Place.of(await client.http.get_channel(channel)) == Place(channel, "direct", channel)
