"""Read a report's HTML."""

import json
from html.parser import HTMLParser

MARKUP = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"'&amp;$style\x1b\ud800"]


class Page(HTMLParser):
    """A page's elements in order, each as its attributes with its tag and its own text."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        element = dict(attributes, tag=tag, text="", parent=self._open[-1] if self._open else {})
        self.elements.append(element)
        if tag not in ("meta", "input"):
            self._open.append(element)

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        if self._open:
            self._open[-1]["text"] += data

    def find(self, tag, look=None):
        return [e for e in self.elements if e["tag"] == tag and look in (None, e.get("class"))]

    def texts(self, tag, look=None):
        return [element["text"] for element in self.find(tag, look)]

    def ribbons(self, look):
        found = self.find("path", look)
        return {int(e["parent"]["data-node"]): float(e.get("data-width", 0)) for e in found}

    @property
    def data(self):
        return json.loads(self.texts("script")[0])
