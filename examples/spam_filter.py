"""Sort raw messages, show which words decided, and learn from a correction."""

import tallybayes as tb

# Made up for this example.
SPAM = [
    "WIN a FREE prize now!!!",
    "Claim your £500 cash reward today",
    "Urgent: your prize is waiting, claim now",
    "Cheap loans, cash in minutes",
    "Gagnez un iPhone gratuit, cliquez ici !",
    "恭喜中奖 点击领取现金",
]
HAM = [
    "Are we still on for lunch today?",
    "The meeting moved to Thursday",
    "Can you send me the notes from the meeting?",
    "Lunch on Thursday works for me",
    "On se voit au café demain ?",
    "明天一起吃午饭吗",
]


def main():
    model = tb.TextNB().fit(SPAM + HAM, ["spam"] * len(SPAM) + ["ham"] * len(HAM))
    print(model.explain("Claim your FREE prizes at lunch"))
    print("\nStrongest for ham:", ascii(model.top_terms("ham", 4)))

    message = ["Send the parcel fee to me today"]
    print(f"\nP(spam) = {model.predict_proba(message)[0, 1]:.2f} for {message[0]!r}")
    model.partial_fit(["Pay the parcel fee today"], ["spam"])
    print(f"P(spam) = {model.predict_proba(message)[0, 1]:.2f} after a like one was reported")


if __name__ == "__main__":
    main()
