"""Word the commands' messages for the page, which has controls where they have options."""

import re

# The column that follows an option, in a message or in HTML.
EXACTLY = r'(?:"|&quot;|&#34;)[^<>\n]*?:exact(?:"|&quot;|&#34;)'
# What to say in place of an option. The first match counts.
CONTROLS = {
    rf"--subject {EXACTLY} takes them as different": (
        "If they are different subjects, give one of them another id in the cohort"
    ),
    rf"--(label|subject) {EXACTLY} takes each as it is typed": (
        "If that is wrong, type another name for them in the cohort"
    ),
    r"name another column with --label": "choose another column under “What to predict”",
    r"pass --label none": "choose “Nothing” there",
    r"check the --label and --subject columns": "check the labels and subjects in the cohort",
    r"(name that column|name the sheet's column) with --subject": "type subjects in the cohort",
    r"pass --task classify": "set “Its values are” to “Classes”",
    r"pass --task regress": "set “Its values are” to “Numbers”",
    r"use --method topology": "compare by the branching pattern alone",
    r"--positive": "“Positive class”",
    r"--per-subject": "“One prediction for each subject”",
    r"--covariate": "“Covariates”",
    r"--factor": "“Second factor”",
    r"Check the --subject column, or leave out --design": "Check the subjects, or the “Design”",
    r"--design nested": "the nested “Design”",
    r"--design": "“Design”",
    r"--(unit|spacing|channel|mask-label)": "“Image settings”",
    r"--root": "the Auto tool",
}
ADVICE = {
    "images that are in pixels, or run the two kinds separately": (
        "images that are in pixels under “Image settings”, or exclude one kind"
    ),
    "check them in the workbench, or include doubtful tracings (--include-doubtful)": (
        "check them, or tick “Include doubtful tracings” for a study"
    ),
    "Give one as the source to use it": "Choose one with “Import sheet”",
    "Give a sheet that has it": "Import a sheet that has it",
}
OPTION = r"(?:(?<![\w'/-])--[a-z]{2,}|`ramiform \w)"
# The rest of a sentence from the last "or" or semicolon before an option, or else the sentence.
NOT_IN_PAGE = (
    re.compile(rf"(?:,? or |; )(?:(?!,? or |; |\. ).)*?{OPTION}.*?(?=\.(?: |$)|$)"),
    re.compile(rf"(?:^|(?<=\. ))(?:(?!\. ).)*?{OPTION}.*?(?:\.(?: |$)|$)"),
)


def with_controls(text: str) -> str:
    """Put the page's controls in place of options. It is safe for HTML."""
    for advice, instead in ADVICE.items():
        text = text.replace(advice, instead)
    if "--" not in text:
        return text
    for option, control in CONTROLS.items():
        text = re.sub(rf"(?<![\w'/(-]){option}(?![\w:-])", control, text, flags=re.IGNORECASE)
    return text


def for_page(text: str) -> str:
    """Return a message with the page's controls for options, and without advice that has none."""
    text = with_controls(text)
    if not re.search(OPTION, text):
        return text
    for pattern in NOT_IN_PAGE:
        text = pattern.sub("", text)
    return re.sub(r"(?<=\. )[a-z]", lambda letter: letter[0].upper(), text.strip())
