"""Asks a running dashboard for pages over its websocket, which is far quicker than a browser."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from tests.ui.browser import PATIENCE_MS


@contextmanager
def markup_from(url):
    """Gives a function from an address, such as `runs?q=a`, to the HTML of that page."""
    stream = f"ws://{urlsplit(url).netloc}/_stcore/stream"
    with connect(stream, subprotocols=["streamlit"], max_size=None, proxy=None) as socket:

        def markup(address):
            page, _, query = address.partition("?")
            asked = BackMsg(rerun_script={"page_name": page, "query_string": query})
            socket.send(asked.SerializeToString())
            parts = []
            while True:
                message = ForwardMsg.FromString(socket.recv(PATIENCE_MS / 1000))
                if message.HasField("script_finished"):
                    return "".join(parts)
                parts.append(message.delta.new_element.html.body)

        yield markup
