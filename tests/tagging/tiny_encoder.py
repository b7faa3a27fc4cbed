"""A tiny random sentence encoder, with pooling, a dense layer and a prompt."""

WORDS = ["card", "loan", "my", "the", "please", "help", "today"]


def build_encoder(folder):
    import sentence_transformers as library
    import torch
    import transformers
    from sentence_transformers.sentence_transformer import modules

    folder = str(folder)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(vocabulary)})
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(vocabulary), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    parts = [modules.Transformer(folder), modules.Pooling(16, "max"), modules.Dense(16, 12)]
    prompt = {"prompts": {"query": "please "}, "default_prompt_name": "query"}
    library.SentenceTransformer(modules=parts, **prompt).save(folder, create_model_card=False)
    return folder
