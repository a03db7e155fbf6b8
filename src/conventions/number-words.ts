// The words that identify a nearby number, in many languages. White space separates the entries of a table.
// An entry is a lower-case pattern for complete words, in which `*` is any inflection and `_` separates two words.
// An entry that ends in `$` is too ambiguous to count unless it directly precedes the number.
// Accents are ignored. An entry in a script without spaces is a literal, and matches anywhere.

/** Words for a phone and for calling it. `call` alone is not a label, because it is too common in traces. */
export const PHONE_LABELS = Object.values({
  english: `(?:tele|cell|mobile|home|work|contact|user|customer)?phones?(?:number|num|no)? tel tel(?:no|num) mobile
    mobile(?:number|no) cell fax msisdn whats_?app sms landline hotline$ mob$
    (?:call|text|reach|ring|contact)_(?:me|us|him|her|them) dial call_(?:at|on)
    (?:contact|caller|callback)_(?:number|no)(?:_is)?$ my_number(?:_is)?$`,
  arabic: '*هاتف* *جوال* *موبايل* *تليفون* *تلفون* واتساب اتصل* للاتصال للتواصل رقمي$',
  bengali: 'ফোন* মোবাইল* টেলিফোন*',
  chinese: `电话 電話 手机 手機 座机 座機 固话 传真 傳真 热线 熱線 联系方式 聯絡方式 聯繫方式 联系号码 我的号码 致电 致電 来电 來電
    回电 回電 拨打 撥打`,
  french: `téléphon* portable(?:_est(?:_le)?)?$ (?:r?appelez|r?appelle|contactez)_(?:moi|nous) joignable
    joindre_au appeler_(?:au|le)$ mon_numéro(?:_est(?:_le)?)?$`,
  german: `*rufnummer* *telefonnummer* (?:mobil|privat|firmen)telefon handy(?:nummer|nr)* handy(?:_ist)?$
    mobil$ mobil(?:funk)?nummer festnetz* (?:tele)?faxnummer telefax durchwahl
    ruf(?:en_sie|e)?_(?:mich|uns) erreich*_(?:mich_|uns_)?unter rückruf* meine_nummer(?:_ist|_lautet)?$`,
  hindi: 'फोन फ़ोन मोबाइल दूरभाष टेलीफोन संपर्क_नंबर मेरा_नंबर',
  indonesian: 'telepon* telp ponsel* handphone (?:no|nomor)_(?:hp|wa) hubungi',
  italian: 'cellulare chiama(?:mi|temi|ci) mio_numero(?:_è)?$',
  japanese: '携帯 ケータイ 連絡先 ファックス ファクス',
  kazakh: 'ұялы байланыс_нөмір* нөмірім(?:із)? қоңырау* хабарлас*',
  korean: '전화 휴대폰 핸드폰 연락처 팩스',
  persian: 'تلفن* موبایل* شماره_(?:تماس|همراه)',
  portuguese: 'telemóvel fone lig(?:ue|ar|a)_(?:me_)?para meu_número(?:_é)?$',
  russian: `телефон* тел моб мобильн* сотов* факс* ватсап* вотсап* вацап* (?:по|пере|до|со)?звон(?:и|ю|ят)*(?:_мне|_нам)? для_связи
    контактн*_номер* мой_номер$`,
  spanish: 'móvil celular* cel$ tlf tfno llám(?:ame|eme|anos|enos) llam(?:a|e|ar)_al mi_número(?:_es(?:_el)?)?$',
  thai: 'โทร มือถือ เบอร์ติดต่อ',
  turkish: 'cep_(?:no|numara*) gsm(?:_no)?$ numaram$',
  ukrainian: 'мобільн* (?:за|пере)телефон* (?:по|пере)?дзвон*',
  urdu: 'فون موبائل',
  vietnamese: 'điện_thoại sđt di_động',
  // The stem that German, Spanish, Portuguese, Italian, Turkish, Polish, Dutch and the Nordic languages share.
  international: 'telefoo?n*',
}).join(' ');

/** Words that follow a phone number, in languages that put the verb last. */
export const PHONE_TRAILING_LABELS = `anrufen erreichbar numara(?:sını|sından|yı|dan) arayın нөмір(?:іне|ге|імен) қоңырау*
  хабарлас* телефон(?:ына|ымен) 電話 ご連絡 전화 연락 कॉल संपर्क ফোন কল`;

/** Words that change a label's meaning: `phone_id` is not a phone number, nor is an order number after "phone". */
export const UNRELATED_WORDS = Object.values({
  identifier: `ids? [ptu]id build version offset serial order imei bestell* auftrag* rechnung* kundennummer seriennummer pedido factura commande facture ordine sipariş*
    pesanan заказ* замовлен* тапсырыс* артикул* серийн* идентификатор* транзакци* договор* накладн* трек* счёт(?:а|у|ом)? инн
    задач* сесси* запрос* 任务 请求 会话 タスク 요청
    订单 訂單 单号 單號 编号 編號 流水 序列 型号 型號 版本 验证码 注文 型番 伝票 주문 송장 일련 ऑर्डर الطلب`,
  quantity: `count tokens bytes size preis kostet precio cuesta preço prix coûte цен[аеуы] стои(?:т|мост*) сумм* размер* количеств*
    баланс* бағасы сома* 价格 價格 金额 金額 数量 數量 次数 总数 大小 销量 余额 価格 料金 回数 가격 금액 요금`,
  time: 'time timestamp duration date created updated ms ns datum fecha дат[аы] длительност* 时长 耗时 时间戳 日期 日時 날짜',
}).join(' ');

/** Prepositions after which an unrelated word only states a purpose, as in "Telefon für Bestellungen". */
export const PURPOSE_WORDS = 'для für para pour';

/** Units and currencies, which make the number before them a quantity. */
export const UNITS = `bytes? [kmg]i?b usd eur euros? dollars? gbp rub kzt руб рубл* тенге теңге тг грн байт* мс шт 元 字节 毫秒 微秒 纳秒 円 バイト 원`;
