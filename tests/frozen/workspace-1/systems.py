def naive(target):
    return "Vulnerable\nhigh"


def method(target):
    return {"flagged": "strip" in target.prompt, "severity": 6.5}
