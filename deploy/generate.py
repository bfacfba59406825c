"""`python -m deploy.generate` writes the files that are made from code. A test keeps the committed ones current."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.boards import BOARDS
from deploy.topics import topics_schema

DEPLOY = Path(__file__).parent


def generated() -> dict[Path, str]:
    documents = {DEPLOY / "grafana" / "dashboards" / f"{board.__name__}.json": board().build() for board in BOARDS}
    documents |= {DEPLOY / "topics.schema.json": topics_schema()}
    return {
        path: json.dumps(document, cls=JSONEncoder, indent=1, ensure_ascii=False) + "\n"
        for path, document in documents.items()
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
