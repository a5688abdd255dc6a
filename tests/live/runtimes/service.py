"""A Flask application for gunicorn."""

import re
import time

import flask

application = flask.Flask(__name__)


def load_items():
    return [
        {"id": i, "words": re.findall(r"\w+", f"item number {i}")} for i in range(50)
    ]


@application.route("/")
def items():
    return flask.jsonify(load_items())


@application.route("/slow")
def back_off():
    time.sleep(0.02)
    return "ok"
