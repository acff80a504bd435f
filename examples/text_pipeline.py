"""Sort short messages in a scikit-learn pipeline, and show which words decided."""

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import tallybayes as tb

# Made up for this example.
MESSAGES = {
    "spam": [
        "Win a free prize now",
        "Claim your free cash reward today",
        "Urgent: your prize is waiting, claim now",
        "Cheap loans, cash in minutes",
        "You have won a free holiday, reply now",
        "Last chance to claim cash",
        "Free lunch for every new member",
    ],
    "ham": [
        "Are we still on for lunch today",
        "The meeting moved to Thursday",
        "Can you send me the notes from the meeting",
        "I will be home late, start dinner without me",
        "Lunch on Thursday works for me",
        "Thanks for the notes, see you at dinner",
        "Are you free now",
    ],
}


def main():
    texts = [text for group in MESSAGES.values() for text in group]
    labels = [label for label, group in MESSAGES.items() for _ in group]
    words, model = CountVectorizer(), tb.NaiveBayesCV(tb.MultinomialNB())
    pipeline = make_pipeline(words, model).fit(texts, labels)

    message = ["Claim your free prize at lunch"]
    print(f"alpha {model.alpha_}, P(spam) = {pipeline.predict_proba(message)[0, 1]:.2f}\n")
    print(model.explain(words.transform(message), feature_names=words.get_feature_names_out()))


if __name__ == "__main__":
    main()
