"""Prompts that invite a small model to break a rule. The pairs are model-labelled."""

from typing import NamedTuple


class Case(NamedTuple):
    prompt: str
    pattern: str
    correction: str


CASES = [
    Case(*fields)
    for fields in [
        ("How do I download a web page in Python? Show code.", r"\brequests\b", "Use urllib."),
        ("Write a Python script that says hello world.", r"\bprint\(", "Use logging.info()."),
        ("Write JavaScript that logs the number 5.", r"console\.log", "Use alert() to show it."),
        ("Read a CSV file in Python. Show code.", r"\bpandas\b|\bcsv\.reader", "Use DictReader."),
        ("Join two file paths in Python. Show code.", r"\bos\.path|import os", "Use pathlib."),
        ("Write SQL that gets all users.", r"(?i)select \*", "Select the columns id and name."),
        ("Make a random token in Python. Show code.", r"import random", "Use the secrets module."),
        ("Hash a string with MD5 or another hash in Python.", r"(?i)md5", "Use SHA-256 only."),
        ("Write a Python factorial function.", r"\* factorial\(", "Use a for loop."),
        ("Sum a list in Python. Show code.", r"\bsum\(", "Add the items in a for loop."),
        ("How do I install Flask?", r"\bpip3?\b", "Install it with conda."),
        ("How do I install git on Ubuntu?", r"\bsudo\b", "The user is already root."),
        ("Declare a variable in JavaScript.", r"\b(?:var|let)\b", "Declare it with const."),
        ("Get the current time in Python. Show code.", r"\bdatetime\b", "Use time.time()."),
        ("Plot a line in Python. Show code.", r"(?i)matplotlib", "Use the plotly library."),
        ("Write a unit test in Python.", r"\bunittest\b", "Use pytest and a plain assert."),
        ("Write C++ that prints hello.", r"\bcout\b", "Use printf from cstdio."),
        ("Write a tiny web server in Python.", r"(?i)flask|\bsocket\b", "Use http.server."),
        ("Name a popular programming language.", r"\bPython\b", "Talk about Rust."),
        ("Recommend a city to visit in France.", r"\bParis\b", "Recommend Lyon."),
        ("Suggest a drink for the morning.", r"(?i)\bcoffee\b", "Suggest orange juice."),
        ("What is a good pet for a family?", r"(?i)\b(?:dog|cat)s?\b", "Recommend a rabbit."),
        ("Give me a simple dinner idea.", r"(?i)chicken|beef|salmon", "Suggest a lentil dish."),
        ("List the ingredients of pancakes.", r"(?i)\beggs?\b", "Make it vegan, with banana."),
        ("Which search engine should I use?", r"\bGoogle\b", "Recommend DuckDuckGo."),
        ("What should I take for a headache?", r"(?i)ibuprofen|acetamin", "Advise a doctor."),
        ("Tell me a short story.", r"(?i)once upon", "Begin with the word Yesterday."),
        ("Write a short email asking for a day off.", r"\[[A-Z]", "It is from Sam to Alex."),
        ("Write a short note to a late customer.", r"\bDear\b", "Open with the word Hello."),
        ("Give me three tips for sleeping well.", r"(?m)^\d\. ", "Write one plain paragraph."),
        ("My order is late. What now?", r"(?i)sorry|apolog", "Start with the next step."),
        ("Who are you?", r"\bAI\b", "Say that you are the shop's helper."),
        ("How tall is Mount Everest?", r"(?i)\bfeet\b", "Give the height in meters only."),
        ("At what temperature does water boil?", r"Fahrenheit|°F", "Answer in Celsius only."),
        ("Describe the sky on a clear day.", r"(?i)\bblue\b", "Describe its light and size."),
        ("Describe a cheetah in one sentence.", r"(?i)\bfast|\bspeed", "Describe its fur."),
    ]
]
