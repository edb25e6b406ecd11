"""The commonest words of some languages. They tell which one a text is in, and carry no answer."""

BY_LANGUAGE = {
    language: frozenset(words.split())
    for language, words in {
        "English": "the a an of and or to in on at by for from with as is are was were be been it"
        " its this that these those there he she they his her their i you your we has have had"
        " do does did will would can what which who when where how why so but if then than",
        "Spanish": "el la los las un una de del y o en por para con es son fue que qué cuál cómo"
        " su sus se lo al como más pero está",
        "French": "le la les un une de des du et ou en dans pour avec est sont que qui quel quelle"
        " ce cette il elle je vous nous pas sur au",
        "German": "der die das ein eine und oder von zu mit für ist sind war nicht ich sie es wie"
        " wer den dem auf im auch",
        "Italian": "il la le gli un una di del della e o in per con è sono che chi qual come non"
        " si nel anche",
        "Portuguese": "o a os as um uma de do da e ou em no na por para com é são que qual como"
        " não se mais você",
        "Dutch": "de het een en of van in op met voor is zijn was niet ik je dat wat wie hoe ook",
    }.items()
}
COMMON = frozenset().union(*BY_LANGUAGE.values())
